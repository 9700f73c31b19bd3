"""What differs between organs: scaling, regions, controls without a model, and synthetic lesions."""
