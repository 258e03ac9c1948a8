"""The column generator: a derived column as a view, from SQL, Python or a model's judgement."""
