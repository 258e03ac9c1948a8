"""What the user has said about the data. It outranks what Meadow has found."""
