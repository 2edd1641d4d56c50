"""The C++ helpers that a port carries, out of ``templates/csrc/port``."""
