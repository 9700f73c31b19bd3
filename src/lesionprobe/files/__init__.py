"""How results lie on disk, and how tables and sheets are read and written."""
