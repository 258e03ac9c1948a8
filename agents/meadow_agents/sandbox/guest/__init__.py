"""Modules that run inside the sandbox, so they keep to the Python that it knows."""
