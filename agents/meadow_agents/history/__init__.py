"""Conversations on disk: an append-only log of events for each."""
