"""Converting a file to Parquet once, and keeping the result."""
