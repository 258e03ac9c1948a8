"""SQL as text and trees: parsing, names, scopes, the guard and dialects. It knows no connection."""
