"""torch's C++ API, as rows."""
