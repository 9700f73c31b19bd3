"""Estimates and their intervals over patients."""
