"""Definitions from other tools' files."""
