"""Plumbing that knows no database: disk, threads, folders and text."""
