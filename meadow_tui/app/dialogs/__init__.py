"""Pages that open over the panes."""
