import brute
import numpy as np
import pytest
import torch
from torch import nn

from benchmarks import textbook
from matfuse.datasets.batches import collate_inputs
from matfuse.models.baseline import BaselineSettings
from matfuse.models.dgcnn import V3
from matfuse.nets import DGCNN
from matfuse.nets.dgcnn import Variant, sample_image_features

PUBLISHED_PARAMETER_COUNTS = {"v1": 1_205_075, "v2": 1_279_251, "v3": 1_525_075, "v4": 926_675}


@pytest.mark.parametrize("name", PUBLISHED_PARAMETER_COUNTS)
def test_parameter_count_matches_the_study(name):
    """The published code has batch norm only in the final MLP."""
    parameters = [
        parameter
        for path, module in DGCNN.variant(name, 19).named_modules()
        if not isinstance(module, nn.BatchNorm1d) or path.startswith("head.mlp")
        for parameter in module.parameters(recurse=False)
    ]
    assert sum(parameter.numel() for parameter in parameters) == PUBLISHED_PARAMETER_COUNTS[name]


@pytest.mark.parametrize("rng", [None, np.random.default_rng(0)])
def test_image_features_are_sampled_at_each_points_pixel(rng):
    """The published code swaps rows and columns. Here one cell and its point are the only non-zero ones."""
    grid = np.zeros((10, 10, 1), np.float32)
    grid[2, 7] = 1
    rgb = np.zeros((100, 3), np.uint8)
    rgb[27] = 255
    pixel = np.array([(10 * column + 5, 10 * row + 5) for row in range(10) for column in range(10)], np.uint8)
    record = {"pos": np.zeros((100, 3), np.float32), "rgb": rgb, "pixel": pixel, "grid": grid}
    blank_record = record | {"grid": 0 * grid, "rgb": 0 * rgb}
    settings = BaselineSettings(augment={"drop": 0, "crop": 1})
    batch = collate_inputs([V3.inputs(settings, blank_record, rng), V3.inputs(settings, record, rng)])
    assert batch["x"][:, 0].sum() == 1
    torch.testing.assert_close(sample_image_features(batch["image"], batch["uv"], batch["batch"]), batch["x"][:, :1])


def test_logits_and_gradients_match_the_dense_network(backend):
    def apply_dense(net, x, pos, batch):
        return textbook.apply_dgcnn(net, torch.cat([pos, x], 1).view(2, 30, 6))

    net = DGCNN(Variant(in_channels=6, k=5, widths=(16, 24)), 5).eval()
    brute.assert_layer_matches(net, apply_dense, torch.randn(60, 3), torch.randn(60, 3), brute.make_batch(30, 30))
