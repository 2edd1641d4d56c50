"""Reads the original: its build, its C++ and CUDA, and its Python."""
