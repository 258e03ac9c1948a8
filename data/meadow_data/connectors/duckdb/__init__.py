"""DuckDB: its files, and the one engine in which files and other sources meet."""
