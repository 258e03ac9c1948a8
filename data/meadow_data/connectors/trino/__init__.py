"""Trino clusters."""
