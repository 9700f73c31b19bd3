"""A synthetic chest, for a first run and for tests."""
