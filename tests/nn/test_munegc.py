import math

import brute
import pytest
import torch
from hypothesis import given, settings

from matfuse.nn import MUNEGC

OPTIONS = {
    "study": {},
    "paper": {"spherical": True, "feature_offsets": True, "tanh": True},
    "spherical": {"spherical": True},
    "feature offsets and max": {"feature_offsets": True, "combine": "max"},
    "space graph": {"graphs": "space"},
    "feature graph": {"graphs": "feature"},
}


def apply_definition(layer, x, pos, batch):
    def compute_attributes(i, j):
        dx, dy, dz = offset = (pos[i] - pos[j]).tolist()
        if layer.spherical:
            radius = math.hypot(dx, dy, dz)
            offset = [radius, math.atan2(dy, dx), math.acos(dz / radius) if radius else 0.0]
        return torch.cat([torch.tensor(offset), x[i] - x[j]]) if layer.feature_offsets else torch.tensor(offset)

    coordinates = {"space": pos, "feature": x}
    outputs = [
        brute.apply_agc(convolution, x, compute_attributes, brute.list_neighbors(coordinates[name], layer.k, batch))
        for name, convolution in layer.graphs.items()
    ]
    return torch.stack(outputs).amax(0) if layer.combine == "max" else torch.stack(outputs).mean(0)


@pytest.mark.parametrize("name", OPTIONS)
def test_outputs_and_gradients_match_brute_force(backend, name):
    layer = MUNEGC(7, 32, hidden=32, **OPTIONS[name])
    batch = brute.make_batch(37, 4, 1, 20)
    brute.assert_layer_matches(layer, apply_definition, torch.randn(62, 7), torch.rand(62, 3), batch)


@pytest.mark.parametrize(("in_channels", "hidden"), [(20, 128), (70, 24)])
def test_wide_layer_matches_brute_force(backend, in_channels, hidden):
    layer = MUNEGC(in_channels, 48, k=5, hidden=hidden, graphs="space")
    x = torch.randn(110, in_channels)
    brute.assert_layer_matches(layer, apply_definition, x, torch.rand(110, 3), brute.make_batch(110))


@settings(max_examples=12)
@given(brute.draw_tied_clouds(dimensions=[3], max_size=20))
def test_ties_and_coincident_points_match_brute_force(backend, cloud):
    pos, batch = cloud
    brute.assert_layer_matches(MUNEGC(2, 16, hidden=16), apply_definition, pos.flip(0)[:, :2].clone(), pos, batch)


def test_saturated_tanh_is_accurate():
    layer = MUNEGC(3, 16, hidden=16, tanh=True)
    brute.assert_layer_matches(
        layer, apply_definition, torch.randn(30, 3), 60 * torch.rand(30, 3), brute.make_batch(30)
    )


def test_float32_layer_is_accurate_at_float64_utm_coordinates(backend):
    pos = torch.rand(40, 3, dtype=torch.float64) + 4e6
    brute.assert_layer_matches(
        MUNEGC(3, 16, hidden=16), apply_definition, torch.randn(40, 3), pos, brute.make_batch(40)
    )
