"""How much Meadow asks of a large PostgreSQL database before its first question is sent."""
