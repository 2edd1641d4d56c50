"""Prints a port's Python."""
