from dataclasses import replace
from unittest import mock

import numpy as np
import pytest
import torch

from matfuse.datasets.batches import BatchedInputs
from matfuse.datasets.model_dataset import ModelDataset
from matfuse.io.store import Store, write_store
from matfuse.runtime import Runtime
from matfuse.seeding import derive_seed
from matfuse.structures.sample import Sample

SAMPLES = [Sample(str(index), "train", "a", "group") for index in range(4)]
RUNTIME = Runtime(torch.device("cpu"), torch.float32)
SEED = 5


@pytest.fixture
def store(tmp_path):
    """Sample i has i + 1 rows of the value 10 i."""
    with write_store(tmp_path / "store.h5") as writer:
        for index, sample in enumerate(SAMPLES):
            writer.add(sample, {"x@run": np.full((index + 1, 1), 10.0 * index), "x": np.ones((1, 1)), "y": np.ones(1)})
    return Store(tmp_path / "store.h5")


def add_noise_in_place(record, rng):
    record["x"] += rng.random()
    return {"last_row": record["x"][-1]}


@BatchedInputs
def add_noise_to_batch(columns, rngs):
    column = columns["x"]
    last_rows = column.gather_rows(torch.arange(len(rngs)), column.upload(column.lengths - 1))
    return {"last_row": last_rows[:, 0] + column.upload(np.array([rng.random() for rng in rngs]))}


@pytest.mark.parametrize("prepare_inputs", [add_noise_in_place, add_noise_to_batch])
@pytest.mark.parametrize(("resident_mb", "workers"), [("1", "0"), ("1", "1"), ("0", "0"), ("0", "1")])
def test_batches_are_independent_of_residency_and_workers(store, monkeypatch, prepare_inputs, resident_mb, workers):
    monkeypatch.setenv("MATFUSE_RESIDENT_MB", resident_mb)
    monkeypatch.setenv("MATFUSE_WORKERS", workers)
    dataset = ModelDataset(store, ["x"], prepare_inputs, aliases={"x": "x@run"})
    indices = [[3, 0], [1], [3, 0]]
    batches = dataset.load_batches([[SAMPLES[index] for index in batch] for batch in indices], RUNTIME, SEED)
    values = [10 * index + np.random.default_rng(derive_seed(SEED, str(index))).random() for index in range(4)]
    assert [batch["last_row"].tolist() for batch in batches] == [[values[i] for i in batch] for batch in indices]


@pytest.mark.parametrize("prepare_inputs", [add_noise_in_place, add_noise_to_batch])
@pytest.mark.parametrize(("resident_mb", "unused_method"), [("1", "read"), ("0", "read_field")])
def test_fields_are_resident_only_if_they_fit(store, monkeypatch, prepare_inputs, resident_mb, unused_method):
    monkeypatch.setenv("MATFUSE_RESIDENT_MB", resident_mb)
    monkeypatch.setattr(store, unused_method, lambda *_: pytest.fail(f"Store.{unused_method} was called"))
    dataset = ModelDataset(store, ["x"], prepare_inputs, aliases={"x": "x@run"})
    assert len(list(dataset.load_batches([SAMPLES], RUNTIME, SEED))) == 1


def test_runs_share_the_resident_fields_that_they_have_in_common(store):
    dataset = ModelDataset(store, ["x", "y"], add_noise_to_batch)
    with mock.patch.object(store, "read_field", wraps=store.read_field) as read_field:
        final, fold = (
            next(run_dataset.load_batches([SAMPLES], RUNTIME, SEED))["last_row"]
            for run_dataset in (dataset, replace(dataset, aliases={"x": "x@run"}))
        )
    assert [call.args[0] for call in read_field.mock_calls] == ["x", "y", "x@run"]
    assert (fold - final).tolist() == pytest.approx([-1, 9, 19, 29])
