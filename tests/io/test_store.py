import pickle
import resource
import signal
from contextlib import contextmanager

import numpy as np
import pytest

from matfuse.errors import MatfuseError
from matfuse.io.store import Store, write_store
from matfuse.structures.sample import Sample

SAMPLES = [Sample(f"é{index}", "train", "a", "g") for index in range(150)]


def make_array(sample):
    """The length and the values depend on the sample's id."""
    index = int(sample.id[1:])
    return np.full((index % 7 + 1, 300), index, np.float16)


def write_ragged_store(path, field, samples=SAMPLES):
    with write_store(path) as writer:
        for sample in samples:
            writer.add(sample, {field: make_array(sample)})
    return path


@contextmanager
def limit_file_size(byte_count):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (byte_count, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)


def test_stores_are_joined_by_id_not_by_row(tmp_path):
    store = Store(write_ragged_store(tmp_path / "a.h5", "a"), write_ragged_store(tmp_path / "b.h5", "b", SAMPLES[::-1]))
    assert store.samples == SAMPLES
    for sample in SAMPLES:
        np.testing.assert_equal(store.read(sample), {"a": make_array(sample), "b": make_array(sample)})


def test_stores_of_different_samples_are_rejected(tmp_path):
    with pytest.raises(MatfuseError, match="different samples"):
        Store(write_ragged_store(tmp_path / "a.h5", "a"), write_ragged_store(tmp_path / "b.h5", "b", SAMPLES[1:]))


def test_store_with_open_files_can_be_pickled(tmp_path):
    store = Store(write_ragged_store(tmp_path / "a.h5", "a"))
    store.read(SAMPLES[0])
    np.testing.assert_equal(pickle.loads(pickle.dumps(store)).read(SAMPLES[9]), {"a": make_array(SAMPLES[9])})


@pytest.mark.parametrize("missing_bytes", [1, 2000, 100_000, 480_000])
def test_failed_write_leaves_only_the_previous_file(tmp_path, missing_bytes):
    path = tmp_path / "a.h5"
    full_size = write_ragged_store(path, "a").stat().st_size
    previous_content = write_ragged_store(path, "a", SAMPLES[:2]).read_bytes()
    with limit_file_size(full_size - missing_bytes), pytest.raises(MatfuseError, match=r"a\.h5 cannot be written"):
        write_ragged_store(path, "a")
    assert [entry.read_bytes() for entry in tmp_path.iterdir()] == [previous_content]
