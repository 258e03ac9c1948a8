"""A question about a CSV file of 1 GB. Its method is in docs/figures.md."""
