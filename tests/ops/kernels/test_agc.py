import pytest
import torch

from matfuse.ops.kernels import agc

NODE_COUNT, EDGE_CHANNELS = 61, 3


def compute_expected_output(x, edges, neighbors, first, last, bias):
    """One filter matrix per edge, in float64. A row of `neighbors` is padded with its node."""
    filters = torch.einsum("nkh,coh->nkco", (edges @ first[:-1] + first[-1]).relu(), last)
    messages = torch.einsum("nkc,nkco->nko", x[neighbors], filters if bias is None else (filters + bias).tanh())
    degrees = [len(set(row)) for row in neighbors.tolist()]
    return torch.stack([messages[i, :degree].mean(0) for i, degree in enumerate(degrees)])


# The widths reach strips of 1, 2 and 4 vectors, both block sizes, and partial channel tiles and vectors of `x`.
# The degrees reach tiles of 1, 3, 4 and 6 rows.
@pytest.mark.parametrize(
    ("in_channels", "out_channels", "hidden_size", "k"),
    [(1, 16, 16, 1), (7, 96, 112, 9), (16, 64, 32, 8), (3, 48, 48, 5), (53, 16, 16, 9)],
)
@pytest.mark.parametrize("has_tanh", [False, True], ids=["linear", "tanh"])
def test_output_and_gradients_match_a_filter_matrix_per_edge(has_tanh, in_channels, out_channels, hidden_size, k):
    neighbors = (torch.arange(NODE_COUNT)[:, None] + 3 * torch.arange(k)) % NODE_COUNT
    neighbors[5, 2:] = 5
    x = torch.randn(NODE_COUNT, in_channels)
    edges = torch.randn(NODE_COUNT, k, EDGE_CHANNELS)
    first = torch.randn(EDGE_CHANNELS + 1, hidden_size)
    last = torch.randn(in_channels, out_channels, hidden_size) / hidden_size**0.5
    bias = torch.randn(in_channels, out_channels)
    d_out = torch.randn(NODE_COUNT, out_channels)
    leaves = [tensor.double().requires_grad_() for tensor in (x, edges, first, last, bias)]
    expected = compute_expected_output(*leaves[:2], neighbors, *leaves[2:4], leaves[4] if has_tanh else None)
    expected_gradients = torch.autograd.grad(expected, leaves, d_out.double(), materialize_grads=True)

    thread_count = 3
    operands = [tensor.numpy() for tensor in (x, edges, neighbors, first, last)]
    operands += [agc.pack_panels(last.numpy()), bias.numpy() if has_tanh else None]
    actual = torch.from_numpy(agc.compute_output(*operands, thread_count))
    d_x, d_edges = torch.zeros_like(x), torch.empty_like(edges)
    partial_sums = [torch.zeros(thread_count, *weight.shape) for weight in (first, last, bias)]
    agc.compute_gradients(*operands, *(tensor.numpy() for tensor in (d_out, d_x, d_edges.flatten(0, 1), *partial_sums)))
    actual_gradients = [d_x, d_edges, *(partial_sum.sum(0) for partial_sum in partial_sums)]

    torch.testing.assert_close(
        [actual, *actual_gradients], [expected, *expected_gradients], rtol=1e-4, atol=1e-4, check_dtype=False
    )
