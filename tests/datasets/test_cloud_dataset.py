import os
import pickle
import sys

import numpy as np
import pytest
import torch
from projects import ROOT, run_command
from scipy.spatial import KDTree
from torch_geometric.data import Data
from torch_geometric.loader import DataLoader
from torch_geometric.transforms import Compose, FixedPoints

from matfuse.datasets import CloudDataset, KNNGraph
from matfuse.errors import MatfuseError
from matfuse.io.store import write_store
from matfuse.ops import knn
from matfuse.structures.sample import Sample

SAMPLES = [
    Sample("wall/0", "train", "brick", "wall"),
    Sample("path/0", "train", "gravel", "path"),
    Sample("deck/0", "val", "wood", "deck"),
    Sample("yard/0", "test", "gravel", "yard"),
]


@pytest.fixture
def store_path(tmp_path):
    """Sample i has 20 + i points, node inputs equal to i, and the colour (255, 51, 0)."""
    rng = np.random.default_rng(0)
    with write_store(tmp_path / "clouds.h5") as writer:
        for index, sample in enumerate(SAMPLES):
            point_count = 20 + index
            record = {
                "pos": rng.uniform(-1, 1, (point_count, 3)).astype(np.float32),
                "x": np.full((point_count, 5), index, np.float16),
                "rgb": np.tile(np.uint8([255, 51, 0]), (point_count, 1)),
            }
            writer.add(sample, record)
    return tmp_path / "clouds.h5"


def test_item_has_float_attributes_and_the_class_index_of_the_whole_store(store_path):
    dataset = CloudDataset(str(store_path), "test")
    (data,) = dataset
    assert dataset.classes == ["brick", "gravel", "wood"]
    assert (dataset.num_classes, dataset.num_features) == (3, 5)
    assert (data.sample_id, data.group, data.y.tolist()) == ("yard/0", "yard", [1])
    assert data.pos.shape == (23, 3)
    torch.testing.assert_close(data.x, torch.full((23, 5), 3.0))
    torch.testing.assert_close(data.rgb, torch.tensor([1, 0.2, 0]).expand(23, 3))


def test_splits_can_be_combined_and_sliced(store_path):
    dataset = CloudDataset(store_path, ["train", "val"])
    assert [data.sample_id for data in dataset[1:]] == ["path/0", "deck/0"]


@pytest.mark.parametrize("split", ["validation", ["train", "tset"], []])
def test_unknown_split_is_an_error(store_path, split):
    with pytest.raises(MatfuseError, match="split must be among test, train, val"):
        CloudDataset(store_path, split)


def test_store_without_clouds_is_an_error(tmp_path):
    with write_store(tmp_path / "patches.h5") as writer:
        writer.add(SAMPLES[0], {"depth": np.ones((2, 2))})
    with pytest.raises(MatfuseError, match=r"patches\.h5 has no field 'pos'"):
        CloudDataset(tmp_path / "patches.h5")


def test_knn_graph_matches_scipy_after_a_pyg_transform(store_path):
    data = CloudDataset(store_path, transform=Compose([FixedPoints(12, replace=False), KNNGraph(3)]))[0]
    _, neighbors = KDTree(data.pos).query(data.pos, 4)
    assert data.edge_index.T.tolist() == [[source, target] for target in range(12) for source in neighbors[target, 1:]]


def test_knn_graph_of_a_small_cloud_is_complete_without_self_loops():
    edges = KNNGraph(5)(Data(pos=torch.zeros(3, 3))).edge_index.T.tolist()
    assert sorted(edges) == [[0, 1], [0, 2], [1, 0], [1, 2], [2, 0], [2, 1]]


@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
def test_forked_workers_load_the_same_batches_after_the_parent_has_read(store_path):
    dataset = CloudDataset(store_path, ["train", "val", "test"], KNNGraph(3))
    expected = list(DataLoader(dataset, batch_size=2))
    knn(torch.rand(2000, 3), 3)  # Starts Numba's thread pool in the parent.
    loader = DataLoader(dataset, batch_size=2, num_workers=2, multiprocessing_context="fork")
    for batch, expected_batch in zip(loader, expected, strict=True):
        assert torch.equal(batch.pos, expected_batch.pos)
        assert torch.equal(batch.edge_index, expected_batch.edge_index)


def test_dataset_can_be_pickled_for_spawned_workers_after_a_read(store_path, monkeypatch):
    monkeypatch.chdir(store_path.parent)
    dataset = CloudDataset(store_path.name, transform=KNNGraph(3))
    expected = dataset[1]
    monkeypatch.chdir(ROOT)
    assert torch.equal(pickle.loads(pickle.dumps(dataset))[1].pos, expected.pos)


def test_commands_and_stages_do_not_import_torch_geometric():
    stages = [f"stages.{path.stem}" for path in (ROOT / "stages").glob("[a-z]*.py")]
    lazy_modules = ["matfuse.datasets", "matfuse.evaluation.compare", "matfuse.inference.classifier"]
    modules = ", ".join(["matfuse.cli.app", *lazy_modules, *stages])
    environment = os.environ | {"PYTHONPATH": str(ROOT / "lib")}
    output = run_command(ROOT, sys.executable, "-c", f"import sys, {modules}; print(*sys.modules)", env=environment)
    imported_modules = output.stdout.split()
    assert "stages.train_fusion" in imported_modules
    assert "torch_geometric" not in imported_modules
