"""Writes the port: source edits and rendered templates."""
