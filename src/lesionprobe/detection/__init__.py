"""A nodule detector that learns from synthetic implants, and never from an annotation."""
