"""Why localization changes with depth: invariance, position, and an intervention."""
