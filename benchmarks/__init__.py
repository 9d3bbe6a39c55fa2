"""Benchmarks of each case against its baselines, in one process: `python -m benchmarks [case ...]`."""
