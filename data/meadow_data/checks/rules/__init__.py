"""One rule a module. docs/checks.md lists them."""
