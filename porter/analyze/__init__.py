"""Derives operators from what was read."""
