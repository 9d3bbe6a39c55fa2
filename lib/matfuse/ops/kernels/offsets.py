"""out[i, s] = x[i] - x[neighbors[i, s]]: the offset of each edge, in one pass and without a gathered copy of `x`."""

import numpy as np

from matfuse.ops.kernels.jit import jit_serial


@jit_serial
def subtract_neighbors(x: np.ndarray, neighbors: np.ndarray, out: np.ndarray) -> None:
    """x (N, 3), neighbors (N, k), out (N, k, 3)."""
    for i in range(len(neighbors)):
        for slot in range(neighbors.shape[1]):
            source = np.uint64(neighbors[i, slot])
            for axis in range(3):
                out[i, slot, axis] = x[i, axis] - x[source, axis]
