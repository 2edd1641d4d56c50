"""Reads the Python wrappers."""
