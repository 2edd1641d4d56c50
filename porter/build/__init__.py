"""Builds an original with torch and its port with Paddle, for a GPU or for the CPU."""
