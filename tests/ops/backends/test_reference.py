"""Parity with torch-cluster and torch-scatter. `make reference` installs them."""

import sys
from functools import partial
from importlib.util import find_spec

import brute
import pytest
import torch

from matfuse import MatfuseError
from matfuse.nets import DGCNN, GeometryNet
from matfuse.nn import MUNEGC, EdgeConv, NearestVoxelPool
from matfuse.ops import knn, use_backend

requires_extensions = pytest.mark.skipif(
    not (find_spec("torch_cluster") and find_spec("torch_scatter")), reason="`make reference` has not been run"
)

CLOUD_SIZES = (300, 5, 120, 75)


class PooledFeatures(NearestVoxelPool):
    def forward(self, x, pos, batch):
        return torch.cat(super().forward(x, pos, batch)[:2], 1)


class EdgeConvOnFeatures(EdgeConv):
    def forward(self, x, pos, batch):
        return super().forward(x, batch)


LAYERS = {
    "MUNEGC": partial(MUNEGC, 3, 16),
    "MUNEGC with tanh": partial(MUNEGC, 3, 16, spherical=True, feature_offsets=True, tanh=True),
    "NearestVoxelPool": partial(PooledFeatures, 0.2),
    "voxel pooling": partial(PooledFeatures, 0.2, "mean", reassign=False),
    "EdgeConv": partial(EdgeConvOnFeatures, 3, 32),
    "GeometryNet": partial(GeometryNet, 3, 5, dropout=0),
    "DGCNN": lambda: DGCNN.variant("v2", 5).eval(),
}


@requires_extensions
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("dimensions", [3, 32])
def test_knn_matches_brute_force(dimensions, dtype):
    batch = brute.make_batch(*CLOUD_SIZES)
    x = torch.randn(len(batch), dimensions, dtype=dtype) + (4e6 if dtype == torch.float64 else 0)
    with use_backend("reference"):
        assert torch.equal(knn(x, 9, batch), brute.find_knn(x, 9, batch))


@requires_extensions
@pytest.mark.parametrize("name", LAYERS)
@pytest.mark.parametrize("backend", ["fused", "tensor"], indirect=True)
def test_outputs_gradients_and_buffers_match(backend, name):
    batch = brute.make_batch(*CLOUD_SIZES)
    apply_reference = use_backend("reference")(torch.nn.Module.__call__)
    x = torch.randn(len(batch), 3)
    brute.assert_layer_matches(LAYERS[name](), apply_reference, x, torch.rand(len(batch), 3), batch, tolerance=1e-3)


@pytest.mark.parametrize("name", LAYERS)
def test_each_layer_calls_the_extensions_or_names_the_remedy(name, monkeypatch):
    """Without this, the parity tests could compare a back end with itself."""
    monkeypatch.setitem(sys.modules, "torch_cluster", None)
    with use_backend("reference"), pytest.raises(MatfuseError, match=r"needs torch_cluster.*make reference"):
        LAYERS[name]()(torch.rand(4, 3), torch.rand(4, 3), brute.make_batch(4))
