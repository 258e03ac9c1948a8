"""What the user has approved and ruled, and finding the part of it that fits a question."""
