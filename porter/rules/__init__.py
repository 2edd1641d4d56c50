"""Torch-to-Paddle mappings, as data."""
