"""Choosing a chart that fits a result, and drawing it in text or as a picture."""
