"""The files that a user gets for one series."""
