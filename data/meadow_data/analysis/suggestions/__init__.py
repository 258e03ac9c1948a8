"""Questions that code can answer: some to start with, and those that follow from an answer."""
