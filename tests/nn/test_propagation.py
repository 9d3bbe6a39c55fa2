import pytest
import torch

from matfuse.nn import propagation
from matfuse.nn.propagation import CellGraph

CPU = torch.device("cpu")


def compute_transition_matrix(queries, keys, shape, dilations, upsampling):
    """Return the dense (queries, keys) matrix, one link at a time."""
    matrix = torch.zeros(len(queries), len(keys))
    for index, query in enumerate(queries):
        row, column = (coordinate // upsampling for coordinate in divmod(index, shape[1] * upsampling))
        steps = [(a * d, b * d) for d in dilations for a in (-1, 0, 1) for b in (-1, 0, 1) if a or b]
        neighbors = [
            min(max(row + a, 0), shape[0] - 1) * shape[1] + min(max(column + b, 0), shape[1] - 1)
            for a, b in [(0, 0), *steps]
        ]
        weights = [(1 + (query - keys[neighbor]).square().sum()) ** -2.5 for neighbor in neighbors]
        if upsampling == 1:
            weights[0] = max(weights[1:])
        for neighbor, weight in zip(neighbors, weights, strict=True):
            matrix[index, neighbor] += weight
    return matrix / matrix.sum(1, keepdim=True)


@pytest.mark.parametrize(("upsampling", "step_count"), [(1, 3), (2, 1)])
def test_steps_equal_powers_of_the_dense_transition_matrix(monkeypatch, upsampling, step_count):
    monkeypatch.setattr(propagation, "_BLOCK_SIZE", 16)
    shape, dilations = (5, 7), (1, 3)
    keys, values = torch.randn(35, 4), torch.randn(35, 2)
    queries = keys if upsampling == 1 else torch.randn(35 * upsampling**2, 4)
    matrix = compute_transition_matrix(queries, keys, shape, dilations, upsampling)
    graph = CellGraph(shape, CPU, dilations, upsampling)
    actual = graph.average_neighbors(graph.compute_weights(queries, keys), values, step_count)
    torch.testing.assert_close(actual, (matrix.matrix_power(step_count) if upsampling == 1 else matrix) @ values)
