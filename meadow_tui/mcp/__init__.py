"""`meadow mcp`: checked results for other agents."""
