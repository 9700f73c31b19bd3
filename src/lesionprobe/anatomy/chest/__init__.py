"""Chest CT: the lungs, and synthetic nodules."""
