"""Interprets build scripts."""
