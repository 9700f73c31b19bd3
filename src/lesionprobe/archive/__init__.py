"""Public collections from the NCI Imaging Data Commons."""
