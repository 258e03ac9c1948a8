"""A report: one page that needs nothing else, for readers who do not use Meadow."""
