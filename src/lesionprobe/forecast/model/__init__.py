"""Cancer JEPA: a linear baseline, and a neural correction inside the lesion."""
