"""Numba kernels for the operators on a CPU. They take and return NumPy arrays, and check no bounds."""
