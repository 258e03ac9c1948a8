"""Mending a query with no model, and hints for one that cannot be mended."""
