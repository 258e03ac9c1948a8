"""How often `meadow why` finds the segments at fault, and how fast."""
