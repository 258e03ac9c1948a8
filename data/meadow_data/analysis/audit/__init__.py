"""Finds what is wrong with the data, and builds the view that cleans what can be cleaned."""
