"""The full-screen app. Only this package knows Textual."""

import os

# Textual reads it once, on import. By default Esc would take a tenth of a second to count.
os.environ.setdefault("ESCDELAY", "35")
