import brute
import pytest
import torch

from matfuse.nn import AGC
from matfuse.ops import attention, knn


def test_output_matches_a_worked_example(backend):
    layer = AGC(1, 16, edge_channels=1, hidden=16)  # These weights make W(e) = ReLU(e).
    torch.nn.init.ones_(layer.first.weight)
    torch.nn.init.zeros_(layer.first.bias)
    torch.nn.init.constant_(layer.last.weight, 1 / 16)
    x = torch.tensor([[2.0], [10]])
    edges = torch.tensor([[[1.0], [3]], [[-1], [4]]])
    assert layer(x, edges, torch.tensor([[0, 1], [1, 0]]))[:, 0].tolist() == [(2 * 1 + 10 * 3) / 2, (0 + 2 * 4) / 2]


@pytest.mark.parametrize("edges_need_gradient", [False, True])
def test_graph_without_self_loops_matches_brute_force(backend, edges_need_gradient):
    layer = AGC(4, 16, hidden=16)
    x = torch.randn(20, 4, requires_grad=True)
    edges = torch.randn(20, 5, 3, requires_grad=edges_need_gradient)
    neighbors = knn(torch.rand(20, 3), 6)[:, 1:]
    rows = neighbors.tolist()
    expected = brute.apply_agc(layer, x, lambda i, j: edges[i, rows[i].index(j)], rows)
    leaves = [x, *layer.parameters()] + [edges] * edges_need_gradient
    actual = layer(x, edges, neighbors)
    brute.assert_all_close(*(brute.compute_with_gradients(output, *leaves) for output in (actual, expected)))


@pytest.mark.parametrize("tanh", [False, True])
def test_chunked_convolution_passes_a_numerical_gradient_check(tanh, monkeypatch):
    monkeypatch.setattr(attention, "_MAX_CHUNK_ELEMENTS", 100)
    layer = AGC(2, 3, hidden=4, tanh=tanh).double()
    neighbors = knn(torch.rand(12, 3), 4)
    inputs = [torch.randn(shape, dtype=torch.float64, requires_grad=True) for shape in ((12, 2), (12, 4, 3))]
    assert torch.autograd.gradcheck(lambda x, edges: layer(x, edges, neighbors), inputs)


@pytest.mark.parametrize(
    ("x", "edges", "message"),
    [
        (torch.zeros(5, 4), torch.zeros(5, 2, 3), r"x must have shape \(5, 3\), got \(5, 4\)"),
        (torch.zeros(5, 3), torch.zeros(5, 3, 3), r"edges must have shape \(5, 2, 3\), got \(5, 3, 3\)"),
        (torch.zeros(5, 3), torch.zeros(5, 2, 3).double(), r"edges has dtype torch\.float64"),
    ],
)
def test_invalid_input_is_rejected(x, edges, message):
    with pytest.raises(ValueError, match=message):
        AGC(3, 16)(x, edges, knn(torch.rand(5, 3), 2))
