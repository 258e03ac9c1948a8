"""The `meadow` command: the full-screen app and the headless mode."""
