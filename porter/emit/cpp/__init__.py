"""Prints a port's C++."""
