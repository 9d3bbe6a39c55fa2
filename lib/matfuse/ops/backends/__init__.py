"""Overrides of the operators that are marked `@dispatch`. Each module lists its overrides in `__all__`."""
