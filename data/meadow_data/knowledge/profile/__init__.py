"""What the rows of a table are like."""
