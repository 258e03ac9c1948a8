"""Results in words: what they show, and where each figure in a text comes from."""
