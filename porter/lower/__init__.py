"""Lowers a Python ``autograd.Function`` to the C++ of an operator and its gradient."""
