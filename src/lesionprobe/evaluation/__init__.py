"""Scores meet masks here, and only here."""
