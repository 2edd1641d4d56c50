"""Derives the shapes and dtypes of results."""
