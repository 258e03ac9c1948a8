"""Building a prompt from the state, and reading the reply."""
