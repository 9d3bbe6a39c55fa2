"""Kernel ridge regression by the Nyström method (Williams and Seeger, 2001)."""

from collections.abc import Sequence

import torch
from torch import Tensor

from matfuse.training.ridge import BLOCK_ROWS, solve_ridge

_JITTER = 1e-3  # On the diagonal of the references' kernel matrix, which is singular if two of them coincide.


def solve_kernel_ridge(
    similarities: Tensor, reference_kernel: Tensor, targets: Tensor, sample_weights: Tensor, penalties: Sequence[float]
) -> Tensor:
    """Return A (penalties, R, C) that minimises sum_i w_i |s_i A - y_i|^2 + penalty tr(A' K A).

    s = `similarities` (N, R) is the kernel between the samples and R references, and is overwritten. K =
    `reference_kernel` (R, R) is the kernel among the references. With K = U'U, this is ridge regression on s U^-1.
    """
    factor = torch.linalg.cholesky(reference_kernel.double() + _JITTER * torch.eye(len(reference_kernel)), upper=True)
    factor = factor.float()
    for block in similarities.split(BLOCK_ROWS):
        block.copy_(torch.linalg.solve_triangular(factor, block, upper=True, left=False))
    coefficients = solve_ridge(similarities, targets, sample_weights, penalties)
    return torch.linalg.solve_triangular(factor, coefficients, upper=True)
