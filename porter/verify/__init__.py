"""Runs an original and its port on the same cases and compares the results."""

from porter.verify.case import Case

__all__ = ["Case"]
