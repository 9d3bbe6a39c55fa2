"""Stores and model files of format version 1 must open in every later version.

`format_1.tar.xz` was written by commit f6e5d76 and must never be regenerated. It holds each store and each main model
of a pipeline run on 8 demo patches. `expected.json` has the samples, a digest of each field, and each model's
probabilities, all as that commit read them. The backbone is ConvNeXt-Atto with periodic weights, which compress well.
"""

import hashlib
import json
import shutil
from dataclasses import astuple
from pathlib import Path

import pytest

from matfuse import Classifier
from matfuse.io.store import Store
from matfuse.io.weights import read_weights

STORES = ["data/patches.h5", "data/clouds.h5", "features/2d.h5", "features/3d.h5", "features/fused.h5"]


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("format_1")
    shutil.unpack_archive(Path(__file__).with_name("format_1.tar.xz"), directory)
    return directory


@pytest.fixture(scope="module")
def expected(directory):
    return json.loads((directory / "expected.json").read_text())


@pytest.mark.parametrize("name", STORES)
def test_store_returns_every_sample_and_field(directory, expected, name):
    store = Store(directory / name)
    records = [store.read(sample) for sample in store.samples]
    contents = {field: b"".join(record[field].tobytes() for record in records) for field in store.fields}
    digests = {field: hashlib.sha256(content).hexdigest()[:16] for field, content in contents.items()}
    assert [list(astuple(sample)) for sample in store.samples] == expected["samples"]
    assert digests == expected["fields"][name]


@pytest.mark.parametrize("name", ["texture", "geometry", "fusion"])
def test_model_predicts_the_recorded_probabilities(directory, expected, name):
    classifier = Classifier.load(directory / f"models/{name}.safetensors", "cpu")
    patches = Store(directory / "data/patches.h5")
    for sample in patches.samples:
        record = patches.read(sample)
        prediction = classifier.predict(record["color"], record["depth"], record["intrinsics"])
        assert prediction.probabilities == pytest.approx(expected["probabilities"][name][sample.id], abs=2e-3)


@pytest.mark.parametrize(
    ("name", "kind", "networks"),
    [
        ("backbone", "backbone", {"backbone"}),
        ("geometry_folds", "set of folds", {"fold 1 of 2", "fold 2 of 2", "validation"}),
    ],
)
def test_intermediate_weights_load(directory, name, kind, networks):
    assert set(read_weights(directory / f"models/{name}.safetensors", kind)[0]) == networks
