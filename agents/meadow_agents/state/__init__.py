"""A conversation at one moment, and how events change it."""
