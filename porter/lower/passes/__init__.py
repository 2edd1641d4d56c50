"""Each pass takes a kernel to one that computes the same."""
