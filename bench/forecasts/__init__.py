"""How well `meadow forecast` does on the M3 competition's monthly series."""
