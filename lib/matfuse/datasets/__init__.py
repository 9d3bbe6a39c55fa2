"""Discover, validate, split and batch labelled captures."""
