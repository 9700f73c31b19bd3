"""Figures of finished tables and arrays. Nothing here computes a result."""
