"""Frozen image encoders, from a checkpoint or a user's code to stored tokens."""
