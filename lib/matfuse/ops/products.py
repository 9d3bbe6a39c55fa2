"""Large matrix products, which a back end may send to a faster library."""

from torch import Tensor

from matfuse.ops.dispatch import dispatch


@dispatch
def multiply_transposed(a: Tensor, b: Tensor) -> Tensor:
    """Return a @ b.T. Shapes: a (M, K), b (N, K) -> (M, N)."""
    return a @ b.T
