"""What a run hands on: its provenance, a methods paragraph, and one HTML report."""
