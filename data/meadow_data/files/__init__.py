"""Files as people save them. Each is read once into Parquet, which DuckDB then queries."""
