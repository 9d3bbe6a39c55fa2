"""out_i = mean_j x_j tanh(A h_ij + b), for one block of an AGC's nodes.

The edges' filters are computed for one input channel at a time, so that they stay in cache. `kernels.agc` gives the
shapes.
"""

from typing import Any

import numpy as np

from matfuse.ops.kernels.jit import jit_inline, jit_subroutine
from matfuse.ops.kernels.matmul import matmul, matmul_add
from matfuse.ops.kernels.simd import (
    LANES,
    Vector,
    fma,
    load,
    make_zero_vector,
    maximum,
    minimum,
    store,
    sum_lanes,
)


@jit_inline
def _approximate_tanh(x: Any) -> Vector:
    """Lambert's continued fraction to eleven terms, as p / q: within 1e-6 of tanh, with one division."""
    x = minimum(maximum(x, -7.45), 7.45)
    s = x * x
    p = fma(fma(fma(fma(s + 2145.0, s, 675675.0), s, 64324260.0), s, 1964187225.0), s, 13749310575.0)
    q = fma(fma(fma(fma(fma(s, 66.0, 45045.0), s, 7567560.0), s, 413513100.0), s, 6547290750.0), s, 13749310575.0)
    return x * p / q


@jit_inline
def _compute_filters(h: np.ndarray, panels: np.ndarray, c: int, filters: np.ndarray) -> None:
    """filters = A h for input channel `c`, before the bias and the tanh."""
    for p in range(len(panels)):
        matmul(h, panels[p, c * h.shape[1] :], filters[:, p * panels.shape[2] :])


@jit_subroutine
def apply_tanh_filter(
    x_j: np.ndarray, h: np.ndarray, panels: np.ndarray, bias: np.ndarray, filters: np.ndarray, out: np.ndarray
) -> None:
    k = len(h) // len(out)
    for c in range(x_j.shape[1]):
        _compute_filters(h, panels, c, filters)
        for n in range(len(out)):
            for o in range(0, out.shape[1], LANES):
                total = load(out, (n, o))
                for edge in range(n * k, (n + 1) * k):
                    total = fma(_approximate_tanh(load(filters, (edge, o)) + load(bias, (c, o))), x_j[edge, c], total)
                store(out, (n, o), total)


@jit_subroutine
def backpropagate_tanh_filter(
    x_j: np.ndarray,
    h: np.ndarray,
    last: np.ndarray,
    panels: np.ndarray,
    bias: np.ndarray,
    filters: np.ndarray,
    d_out: np.ndarray,
    d_x_j: np.ndarray,
    d_h: np.ndarray,
    d_last: np.ndarray,
    d_bias: np.ndarray,
) -> None:
    k = len(h) // len(d_out)
    for c in range(x_j.shape[1]):
        _compute_filters(h, panels, c, filters)
        for n in range(len(d_out)):
            for edge in range(n * k, (n + 1) * k):
                d_x = make_zero_vector()
                for o in range(0, filters.shape[1], LANES):
                    w = _approximate_tanh(load(filters, (edge, o)) + load(bias, (c, o)))
                    d_y = load(d_out, (n, o))
                    d_x = fma(w, d_y, d_x)
                    d_filter = d_y * x_j[edge, c] * (1.0 - w * w)
                    store(filters, (edge, o), d_filter)  # Overwrites the filters with their gradient.
                    store(d_bias, (c, o), load(d_bias, (c, o)) + d_filter)
                if len(d_x_j):
                    d_x_j[edge, c] = sum_lanes(d_x)
        matmul_add(filters.T, h, d_last[c])
        if c == 0:
            matmul(filters, last[c], d_h)
        else:
            matmul_add(filters, last[c], d_h)
