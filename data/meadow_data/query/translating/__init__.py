"""Writing a DuckDB query in a source's own dialect, so that the source can do the work."""
