"""A fast median."""

import numpy as np


def select_upper_median(values: np.ndarray) -> float:
    """Return the middle one of `values` (N,), which are finite, or the greater of the middle two.

    NumPy vectorises the selection of one rank. `np.median` selects up to three, and is several times slower.
    """
    middle = len(values) // 2
    return float(np.partition(values, middle)[middle])
