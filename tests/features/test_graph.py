import numpy as np
import pytest
import torch

from matfuse import Classifier
from matfuse.io.store import Store
from matfuse.io.weights import read_weights
from stages import paths


@pytest.mark.parametrize("run", [None, "validation", "fold 1 of 2", "fold 2 of 2"])
@torch.no_grad()
def test_stored_graph_is_the_unpadded_output_of_its_runs_network(trained_project, run):
    """Fault 4 of the published code."""
    store = Store(trained_project / paths.CLOUDS, trained_project / paths.FEATURES_3D, trained_project / paths.FUSED)
    classifier = Classifier.load(trained_project / paths.get_model_path("geometry"), "cpu")
    point_count = classifier.settings.points
    network = classifier.net.encoder.network
    suffix = ""
    if run:
        network.load_state_dict(read_weights(trained_project / paths.GEOMETRY_FOLDS, "set of folds")[0][run])
        suffix = f"@{run}"
    node_counts = set()
    for record in map(store.read, store.samples[::8]):
        inputs = [torch.from_numpy(record[field][:point_count]).float() for field in ("x", "pos")]
        x, pos, _ = network.forward_features(*inputs)
        group = record["node_groups"][0]
        group_mean = x[record["node_groups"] == group].relu().mean(0)
        np.testing.assert_allclose(record["nodes"], pos, atol=1e-6)
        np.testing.assert_allclose(record[f"graph{suffix}"], x, rtol=2e-3, atol=1e-3)
        np.testing.assert_allclose(record[f"means_3d{suffix}"][group], group_mean, rtol=4e-3, atol=2e-3)
        node_counts.add(len(pos))
    assert len(node_counts) > 1
