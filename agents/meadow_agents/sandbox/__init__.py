"""Running model-written Python in pydantic-monty, a separate interpreter with no I/O."""
