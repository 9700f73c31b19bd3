"""Ways to look at a run: the explorer's page, and heat maps for other viewers."""
