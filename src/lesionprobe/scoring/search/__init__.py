"""The search methods behind `lesionprobe.scoring.neighbours`. docs/search.md explains them."""
