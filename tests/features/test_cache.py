import os
import shutil

import numpy as np
import pytest
import safetensors.torch
import torch
from projects import set_params

from matfuse.features.cache import FeatureCache, open_feature_cache
from matfuse.io.store import Store, write_store
from matfuse.io.weights import read_weights
from matfuse.nets.backbone import Backbone
from matfuse.runtime import Runtime
from stages import paths
from tools.pipeline import run_stage

RUNTIME = Runtime(torch.device("cpu"), torch.float32)


class CountingEncoder:
    """Encodes an image of one value as 300 kB of that value, and lists the values that it was called with."""

    def __init__(self):
        self.values = []

    def __call__(self, images):
        self.values += [int(image[0]) for image in images]
        return [{"x": np.full(300_000, image[0])} for image in images]


def list_misses(directory, values, fingerprint="fingerprint", options=None):
    encoder = CountingEncoder()
    with open_feature_cache(directory, fingerprint, RUNTIME) as cache:
        records = cache.encode_images([np.uint8([value]) for value in values], options, encoder)
    assert [set(record["x"].tolist()) for record in records] == [{value} for value in values]
    return encoder.values


def test_entries_are_keyed_by_content_fingerprint_and_options(tmp_path):
    assert list_misses(tmp_path, [1, 2, 1]) == [1, 2]
    assert list_misses(tmp_path, [3, 2, 1]) == [3]
    assert list_misses(tmp_path, [1], fingerprint="other") == [1]
    assert list_misses(tmp_path, [1], options="other") == [1]


@pytest.mark.parametrize("damage", [lambda content: content[:-1] + b"\0", lambda content: content[:10]])
def test_damaged_entry_is_recomputed(tmp_path, damage):
    list_misses(tmp_path, [1])
    (path,) = tmp_path.iterdir()
    path.write_bytes(damage(path.read_bytes()))
    assert list_misses(tmp_path, [1]) == [1]
    assert list_misses(tmp_path, [1]) == []


def test_least_recently_used_entries_are_evicted(tmp_path, monkeypatch):
    monkeypatch.setenv("MATFUSE_CACHE_MB", "1")  # Three entries.
    list_misses(tmp_path, [1, 2, 3, 4, 5])
    for path in tmp_path.iterdir():
        os.utime(path, (0, 0))
    assert list_misses(tmp_path, [6, 1, 3]) == [6]
    assert len(list(tmp_path.iterdir())) == 3
    assert list_misses(tmp_path, [1, 2, 3, 6]) == [2]


def test_disabled_cache_is_neither_read_nor_changed(tmp_path, monkeypatch):
    list_misses(tmp_path, [1])
    entries = list(tmp_path.iterdir())
    monkeypatch.setenv("MATFUSE_CACHE_MB", "0")
    assert list_misses(tmp_path, [1, 2]) == [1, 2]
    assert list(tmp_path.iterdir()) == entries


def test_batch_size_and_index_of_an_image_are_independent_of_the_other_images(tmp_path):
    def describe_batch(images):
        return [{"x": np.array([image[0], index, len(images)])} for index, image in enumerate(images)]

    cache = FeatureCache(tmp_path, "fingerprint", byte_limit=0, batch_size=4)
    images = [np.array([value]) for value in range(11)]
    together = [record["x"].tolist() for record in cache.encode_images(images, None, describe_batch)]
    assert together == [cache.encode_images([image], None, describe_batch)[0]["x"].tolist() for image in images]
    assert [value for value, _, _ in together] == list(range(11))


@pytest.fixture
def backbone_inputs(monkeypatch):
    """The bytes of each batch that passes through a backbone."""
    inputs = []
    forward = Backbone.forward

    def record_forward(backbone, images, *arguments):
        inputs.append(images.numpy().tobytes())
        return forward(backbone, images, *arguments)

    monkeypatch.setattr(Backbone, "forward", record_forward)
    return inputs


def keep_patches(project, trained_project, selection):
    store = Store(trained_project / paths.PATCHES)
    with write_store(project / paths.PATCHES) as writer:
        writer.metadata = store.metadata
        for sample in store.samples[selection]:
            writer.add(sample, store.read(sample))


def test_added_samples_reuse_features_with_the_bytes_of_a_clean_run(project, trained_project, backbone_inputs):
    shutil.rmtree(project / paths.FEATURE_CACHE)
    keep_patches(project, trained_project, slice(7))
    run_stage(project, "extract_2d")
    expected = (project / paths.FEATURES_2D).read_bytes()
    clean_inputs = sorted(backbone_inputs)
    backbone_inputs.clear()

    shutil.rmtree(project / paths.FEATURE_CACHE)
    keep_patches(project, trained_project, slice(3, 7))
    run_stage(project, "extract_2d")
    keep_patches(project, trained_project, slice(7))
    run_stage(project, "extract_2d")
    assert sorted(backbone_inputs) == clean_inputs
    assert (project / paths.FEATURES_2D).read_bytes() == expected


@pytest.mark.parametrize("change", [{"backbone.size": 96}, {"runtime.ops": "tensor"}, {"backbone.weights": "zeros"}])
def test_changed_backbone_or_runtime_reuses_nothing(project, trained_project, backbone_inputs, change):
    keep_patches(project, trained_project, slice(1))
    run_stage(project, "extract_2d")
    backbone_inputs.clear()
    state = read_weights(project / paths.BACKBONE, "backbone")[0]["backbone"]
    safetensors.torch.save_file({key: torch.zeros_like(value) for key, value in state.items()}, project / "zeros")
    set_params(project, change)
    run_stage(project, "backbone")
    run_stage(project, "extract_2d")
    assert backbone_inputs


def test_robustness_repeats_no_backbone_pass_and_matches_the_uncached_result(project, backbone_inputs, monkeypatch):
    shutil.rmtree(project / paths.FEATURE_CACHE)
    set_params(project, {"evaluate.stress_samples": 2})
    for name in ("texture", "fusion"):
        run_stage(project, "evaluate", name)
    assert 0 < len(set(backbone_inputs)) == len(backbone_inputs)
    details_path = project / paths.METRICS / "details/fusion.json"
    cached_details = details_path.read_text()
    monkeypatch.setenv("MATFUSE_CACHE_MB", "0")
    run_stage(project, "evaluate", "fusion")
    assert details_path.read_text() == cached_details
