"""Converts and verifies published extensions. Run `python -m corpus --help` in a checkout."""
