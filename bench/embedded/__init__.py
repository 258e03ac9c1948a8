"""How fast the embedded model reads and writes, under other settings."""
