"""The four panes, and their arrangement."""
