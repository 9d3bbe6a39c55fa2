"""Metrics, robustness, comparisons between revisions, and the report."""
