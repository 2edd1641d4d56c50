"""Checks of the rules against the samples that torch tests its own operators with."""
