"""Brute-force definitions of the operators, degenerate clouds to test them on, and gradient comparisons."""

import copy

import numpy as np
import torch
from hypothesis import strategies as st


def list_neighbors(x, k, batch):
    """Return each point's list of neighbours, which is shorter than k in a small cloud."""
    x = x.detach().cpu().double().numpy()
    batch = batch.cpu().numpy()
    rows = []
    for i in range(len(x)):
        distances = ((x - x[i]) ** 2).sum(1)
        candidates = np.flatnonzero(batch == batch[i]).tolist()
        rows.append(sorted(candidates, key=lambda j: (j != i, distances[j], j))[:k])
    return rows


def find_knn(x, k, batch):
    return torch.tensor([row + row[:1] * (k - len(row)) for row in list_neighbors(x, k, batch)])


def list_voxel_groups(pos, size, batch, reassign=True):
    """Return each group's list of points."""
    groups = []
    for cloud in batch.unique():
        members = torch.nonzero(batch == cloud)[:, 0].tolist()
        origin = pos[members].amin(0) - size / 2
        voxels = {}
        for i in members:
            voxels.setdefault(tuple(((pos[i] - origin) / size).floor().tolist()[::-1]), []).append(i)
        cloud_groups = [voxels[key] for key in sorted(voxels)]
        if reassign:
            centroids = torch.stack([pos[group].sum(0) / pos.new_tensor(len(group)) for group in cloud_groups])
            nearest = {i: sum((centroids - pos[i]).square().T).argmin().item() for i in members}
            cloud_groups = [[i for i in members if nearest[i] == group] for group in sorted(set(nearest.values()))]
        groups += cloud_groups
    return groups


def compute_max(values):
    """Return the maximum over rows. Its gradient goes to the first row that attains it."""
    return values.gather(0, values.argmax(0, keepdim=True))[0]


def apply_agc(layer, x, compute_attributes, rows):
    outputs = []
    for i, row in enumerate(rows):
        filters = layer.last(layer.first(torch.stack([compute_attributes(i, j) for j in row])).relu())
        filters = filters if layer.last.bias is None else filters.tanh()
        messages = [x[j] @ matrix.view(x.shape[1], -1) for j, matrix in zip(row, filters, strict=True)]
        outputs.append(torch.stack(messages).mean(0))
    return torch.stack(outputs)


def apply_edge_conv(layer, x, batch):
    rows = [sorted(row) for row in list_neighbors(x, layer.k, batch)]
    edges = torch.stack([torch.cat([x[i], x[j] - x[i]]) for i, row in enumerate(rows) for j in row])
    messages = torch.nn.functional.leaky_relu(layer.norm(layer.linear(edges)), 0.2)
    return torch.stack([compute_max(part) for part in messages.split([len(row) for row in rows])])


def make_batch(*cloud_sizes):
    return torch.repeat_interleave(torch.tensor(cloud_sizes))


@st.composite
def draw_tied_clouds(draw, dimensions=(1, 2, 3, 5, 16), max_size=70):
    """Draw (x, batch) with small integer coordinates: many ties and coincident points, all exact in float32."""
    sizes = draw(st.lists(st.integers(1, max_size), min_size=1, max_size=3))
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    x = rng.integers(0, draw(st.integers(1, 6)), (sum(sizes), draw(st.sampled_from(dimensions))))
    return torch.tensor(x, dtype=torch.float32), make_batch(*sizes)


def randomize_norm(layer):
    """Give `layer.norm` scales of both signs, and shifts and running statistics other than the initial ones."""
    with torch.no_grad():
        for tensor in (layer.norm.weight, layer.norm.bias, layer.norm.running_mean):
            tensor.normal_()
        layer.norm.running_var.uniform_(0.5, 2)
    return layer


def compute_with_gradients(output, *leaves):
    """Return `output`, then the gradients of a fixed random linear function of it."""
    weights = torch.tensor(np.random.default_rng(1).standard_normal(output.shape), dtype=output.dtype)
    return [output, *torch.autograd.grad((output * weights).sum(), leaves, materialize_grads=True)]


def assert_all_close(actual_tensors, expected_tensors, tolerance=1e-4):
    for actual, expected in zip(actual_tensors, expected_tensors, strict=True):
        scale = max(1, expected.abs().max().item())
        torch.testing.assert_close(actual, expected, rtol=tolerance, atol=tolerance * scale)


def assert_layer_matches(layer, apply_definition, x, *arguments, tolerance=1e-4):
    """Compare `layer(x, ...)` with `apply_definition(layer, x, ...)`: outputs, gradients and updated buffers."""
    layer_copy = copy.deepcopy(layer)
    x.requires_grad_()
    actual = compute_with_gradients(layer(x, *arguments), x, *layer.parameters())
    expected = compute_with_gradients(apply_definition(layer_copy, x, *arguments), x, *layer_copy.parameters())
    assert_all_close([*actual, *layer.buffers()], [*expected, *layer_copy.buffers()], tolerance)
