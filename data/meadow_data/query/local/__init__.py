"""Rows that Python or a model made, and queries that join them to the source."""
