"""How fast the app is to paint, to answer a key and to cancel. See docs/figures.md."""
