"""Pixel labels, with one module for each format."""
