"""What is learnt about a source: profiles, joins, and the context that a model is shown."""
