"""Meadow against one plain prompt, with real models."""
