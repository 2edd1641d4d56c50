"""Times porter itself against baselines measured in the same run: ``python -m benchmarks``."""
