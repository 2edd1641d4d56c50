"""Restates C++ autograd code in Python."""
