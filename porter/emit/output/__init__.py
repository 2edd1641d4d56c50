"""Puts a port on disk."""
