"""A small synthetic dataset, so that a fresh clone needs no data."""
