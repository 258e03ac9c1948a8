"""Checks on a query that runs, for signs that its answer is wrong."""
