"""The studies in memory, for a notebook. They run the same code as the rules."""
