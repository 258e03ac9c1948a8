"""What is set up once: the config, keys, and the choice of models."""
