"""Ambient signals. Only this package imports Sionna, and it hands out NumPy arrays."""
