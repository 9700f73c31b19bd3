"""What the Snakefile needs to plan a run: the config, code hashes and sizes. None of it loads torch."""
