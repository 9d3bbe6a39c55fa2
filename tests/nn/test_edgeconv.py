import brute
import pytest
import torch
from hypothesis import given, settings

from matfuse.nn import EdgeConv
from matfuse.ops import edge_conv


@pytest.mark.parametrize("is_training", [True, False])
@pytest.mark.parametrize("out_channels", [21, 130])
def test_outputs_gradients_and_running_statistics_match_brute_force(backend, is_training, out_channels, monkeypatch):
    monkeypatch.setattr(edge_conv, "_MAX_CHUNK_ELEMENTS", 2000)
    layer = brute.randomize_norm(EdgeConv(5, out_channels, k=6)).train(is_training)
    batch = brute.make_batch(40, 3, 1, 21)
    brute.assert_layer_matches(layer, brute.apply_edge_conv, torch.randn(65, 5) + 3, batch, tolerance=2e-4)


def test_batch_statistics_are_accurate_far_from_the_origin(backend):
    layer = EdgeConv(3, 8, k=4)
    x = torch.randn(30, 3) + 1000
    actual = layer(x)
    expected = brute.apply_edge_conv(layer.double(), x.double(), brute.make_batch(30))
    brute.assert_all_close([actual.double()], [expected], 1e-3)


@settings(max_examples=15)
@given(brute.draw_tied_clouds(dimensions=[3], max_size=20))
def test_gradient_of_a_tied_maximum_goes_to_the_lowest_index(backend, cloud):
    torch.manual_seed(0)
    layer = brute.randomize_norm(EdgeConv(3, 8, k=5)).eval()
    for parameter in layer.linear.parameters():
        parameter.data.mul_(8).round_()  # Integers keep ties exact: a BLAS may round equal rows differently.
    brute.assert_layer_matches(layer, brute.apply_edge_conv, *cloud, tolerance=2e-4)


def test_float64_layer_matches_brute_force_at_utm_coordinates(backend):
    x = torch.rand(40, 3, dtype=torch.float64) + 4e6
    layer = EdgeConv(3, 4, k=5).double()
    brute.assert_all_close([layer(x)], [brute.apply_edge_conv(layer, x, brute.make_batch(40))], 1e-6)


def test_float32_layer_rejects_float64_input():
    with pytest.raises(ValueError, match=r"x has dtype torch\.float64"):
        EdgeConv(3, 4)(torch.rand(40, 3, dtype=torch.float64))
