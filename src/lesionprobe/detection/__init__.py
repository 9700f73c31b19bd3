"""A lesion detector that learns from synthetic implants and unlabelled images, and never opens a mask."""
