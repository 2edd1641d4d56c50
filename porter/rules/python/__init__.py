"""torch's Python API, as rows."""
