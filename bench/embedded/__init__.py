"""How long the embedded model takes on a new database, and on one that it has seen."""
