"""What a model is shown of the database."""
