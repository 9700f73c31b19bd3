"""Frozen vision transformers, from a checkpoint to stored tokens."""
