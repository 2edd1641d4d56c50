"""Finds the extensions of a source folder."""
