"""Answers with no screen: results to stdout, progress to stderr."""
