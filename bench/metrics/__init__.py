"""What the team's metrics are worth to a small model."""
