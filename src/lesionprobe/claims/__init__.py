"""The papers' claims beside what was measured."""
