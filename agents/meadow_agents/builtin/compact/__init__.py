"""Talking to a small model: one job and one form in each call."""
