"""Explaining why a measure differs between two periods or groups, with no model."""
