"""Reads C++ and CUDA, with libclang."""
