"""Keep idle threads from spinning, which starves a program that shares its cores with another."""

import os


def limit_spin_waiting() -> None:
    """Set the defaults that the thread pools read when they load. Call it before importing NumPy, Numba or PyTorch.

    Only entry points call it: a library must not change its host's environment.
    """
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ["OMP_WAIT_POLICY"] = "PASSIVE"
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "12")  # The binary logarithm of the cycles; 28 by default.
