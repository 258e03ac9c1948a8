"""How tables join: the keys that are declared, and those that the data gives away."""
