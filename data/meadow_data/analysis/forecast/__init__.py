"""Forecasts a measure from its own past."""
