"""Runs an original and its port on the same cases and compares the results."""
