"""Saved analyses: made from a conversation, and run again with no model."""
