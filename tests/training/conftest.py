import numpy as np
import pytest
import torch

from matfuse.datasets.model_dataset import ModelDataset
from matfuse.io.store import Store, write_store
from matfuse.models.settings import FitSettings
from matfuse.runtime import Runtime
from matfuse.structures.sample import Sample
from matfuse.training.job import TrainingJob


@pytest.fixture
def samples():
    """30 samples in each split, of alternating classes `a` and `b`, in groups of 5."""
    return [
        Sample(str(index), ("train", "val", "test")[index // 30], "ab"[index % 2], f"{index // 10}/{index % 2}")
        for index in range(90)
    ]


@pytest.fixture
def create_linear_job(tmp_path):
    """A factory of jobs that fit a linear classifier of two classes to the two values of a store's first field."""

    def create_job(samples, compute_fields, metadata=None, **settings):
        with write_store(tmp_path / "store.h5") as writer:
            writer.metadata = metadata or {}
            for sample in samples:
                writer.add(sample, {name: np.float32([values]) for name, values in compute_fields(sample).items()})
        field = next(iter(compute_fields(samples[0])))
        dataset = ModelDataset(Store(tmp_path / "store.h5"), [field], lambda record, rng: {"input": record[field]})
        settings = FitSettings(**{"epochs": 6, "batch_size": 10, "learning_rate": 0.1} | settings)
        runtime = Runtime(torch.device("cpu"), torch.float32)
        return TrainingJob("linear", dataset, lambda: torch.nn.Linear(2, 2), settings, 0, runtime, tmp_path)

    return create_job
