import brute
import pytest
import torch

from matfuse.nn.point_head import PointHead


def apply_definition(head, x, batch):
    activations = torch.nn.functional.leaky_relu(head.norm(head.linear(x)), 0.2)
    return head.mlp[1:](torch.stack([brute.compute_max(activations[batch == cloud]) for cloud in batch.unique()]))


@pytest.mark.parametrize("is_training", [True, False])
def test_outputs_gradients_and_running_statistics_match_brute_force(backend, is_training):
    head = brute.randomize_norm(PointHead(6, 3, dropout=0)).train(is_training)
    batch = brute.make_batch(70, 1, 9, 10, 10, 10)
    brute.assert_layer_matches(head, apply_definition, torch.randn(110, 6) + 2, batch, tolerance=1e-3)


def test_float32_head_rejects_float64_input():
    with pytest.raises(ValueError, match=r"x has dtype torch\.float64"):
        PointHead(3, 4, dropout=0)(torch.rand(40, 3, dtype=torch.float64))
