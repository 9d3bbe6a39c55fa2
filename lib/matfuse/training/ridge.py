"""Ridge regression in closed form, on a feature matrix that is read one block of rows at a time."""

from collections.abc import Sequence

import torch
from torch import Tensor

BLOCK_ROWS = 2048


def solve_ridge(features: Tensor, targets: Tensor, sample_weights: Tensor, penalties: Sequence[float]) -> Tensor:
    """Return B (penalties, D, C) that minimises sum_i w_i |x_i B - y_i|^2 + penalty |B|^2.

    `features` is (N, D) and `targets` (N, C). The system is solved in its dual form (N, N) or its primal form (D, D),
    whichever is smaller, so memory does not grow with N beyond D rows.
    """
    row_scales = sample_weights.sqrt()[:, None]
    sample_count, width = features.shape
    if sample_count <= width:
        x = features * row_scales
        return x.T @ _solve_regularized(x @ x.T, targets * row_scales, penalties)
    gram = torch.zeros(width, width, dtype=torch.float64)
    moments = torch.zeros(width, targets.shape[1], dtype=torch.float64)
    for start in range(0, sample_count, BLOCK_ROWS):
        rows = slice(start, start + BLOCK_ROWS)
        x = features[rows] * row_scales[rows]
        gram += x.T @ x
        moments += x.T @ (targets[rows] * row_scales[rows])
    return _solve_regularized(gram, moments, penalties)


def _solve_regularized(gram: Tensor, right_side: Tensor, penalties: Sequence[float]) -> Tensor:
    """Solve (gram + penalty I) X = right_side in float64, for each penalty."""
    solutions = []
    for penalty in penalties:
        system = gram.to(torch.float64, copy=True)
        system.diagonal().add_(penalty)
        solutions.append(torch.cholesky_solve(right_side.double(), torch.linalg.cholesky(system)))
    return torch.stack(solutions).float()
