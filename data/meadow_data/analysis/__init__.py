"""Answers that code works out, with no model: the team's metrics."""
