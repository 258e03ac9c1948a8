"""The smaller parts of the screen: the prompt, the status and key lines, grids and charts."""
