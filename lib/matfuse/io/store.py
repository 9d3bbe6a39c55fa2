"""HDF5 stores of one record per sample.

`values/<field>` concatenates a field's arrays along their first axis, and `offsets/<field>` (samples + 1,) delimits
each sample's rows. `samples` is a table of strings, with one column for each attribute of `Sample`.
"""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, KeysView
from contextlib import contextmanager
from dataclasses import astuple, dataclass
from pathlib import Path

import h5py
import numpy as np

from matfuse.errors import MatfuseError, wrap_read_errors
from matfuse.io.atomic import open_atomic_path
from matfuse.io.deferred_error_file import DeferredErrorFile
from matfuse.io.header import HEADER_KEY, Metadata, parse_header, serialize_header
from matfuse.structures.sample import Record, Sample

BLOCK_SIZE = 64
"""Samples that are buffered in memory between writes."""

_CHUNK_BYTES = 1 << 18


class StoreWriter:
    """Appends records to a new store. `metadata` is written to its header at the end."""

    def __init__(self, file: h5py.File, raw_file: DeferredErrorFile) -> None:
        self.metadata: Metadata = {}
        self._file = file
        self._raw_file = raw_file
        self._samples: list[Sample] = []
        self._buffers: dict[str, list[np.ndarray]] = defaultdict(list)
        self._offsets: dict[str, list[int]] = defaultdict(lambda: [0])

    def add(self, sample: Sample, record: Record) -> None:
        self._samples.append(sample)
        for field in sorted(record):
            self._buffers[field].append(record[field])
            self._offsets[field].append(self._offsets[field][-1] + len(record[field]))
        if len(self._samples) % BLOCK_SIZE == 0:
            self._flush_buffers()

    def _flush_buffers(self) -> None:
        for field, arrays in self._buffers.items():
            block = np.concatenate(arrays)
            dataset = self._require_dataset(f"values/{field}", block)
            dataset.resize(len(dataset) + len(block), axis=0)
            dataset[-len(block) :] = block
            self._raw_file.raise_deferred_error()
        self._buffers.clear()

    def _require_dataset(self, key: str, block: np.ndarray) -> h5py.Dataset:
        """Return the dataset `key`. If it is new, create it empty and resizable, for rows like those of `block`."""
        if key not in self._file:
            row_shape = block.shape[1:]
            chunks = (max(1, min(len(block), _CHUNK_BYTES // block[:1].nbytes)), *row_shape)
            self._file.create_dataset(
                key, (0, *row_shape), block.dtype, maxshape=(None, *row_shape), chunks=chunks, track_times=False
            )
        return self._file[key]

    def finalize(self) -> None:
        self._flush_buffers()
        for field, offsets in self._offsets.items():
            self._file.create_dataset(f"offsets/{field}", data=offsets, dtype=np.int64, track_times=False)
        table = np.array([astuple(sample) for sample in self._samples], h5py.string_dtype())
        self._file.create_dataset("samples", data=table, track_times=False)
        self._file.attrs[HEADER_KEY] = serialize_header("store", self.metadata)


@contextmanager
def write_store(path: Path) -> Iterator[StoreWriter]:
    """Yield a writer for a store that replaces `path` atomically on success."""
    with (
        open_atomic_path(path) as temporary_path,
        DeferredErrorFile(temporary_path, "w+") as raw_file,
        h5py.File(raw_file, "w", rdcc_nbytes=0) as file,
    ):
        writer = StoreWriter(file, raw_file)
        yield writer
        writer.finalize()


@dataclass(frozen=True)
class _FieldIndex:
    """The file that holds a field, and where each sample's rows lie in it."""

    path: Path
    index_by_id: dict[str, int]
    offsets: np.ndarray

    def get_rows(self, sample: Sample) -> slice:
        index = self.index_by_id[sample.id]
        return slice(self.offsets[index], self.offsets[index + 1])


class Store:
    """Reads one or more stores of the same samples, joined by id. It can be forked and pickled."""

    def __init__(self, *paths: Path) -> None:
        self.paths = paths
        self.metadata: Metadata = {}
        self.samples: list[Sample] = []
        self._field_indices: dict[str, _FieldIndex] = {}
        self._datasets_by_pid: dict[int, dict[str, h5py.Dataset]] = {}
        for path in paths:
            with wrap_read_errors(path, "a store"), h5py.File(path, locking=False) as file:
                self.metadata |= parse_header(file.attrs.get(HEADER_KEY), "store", path)
                samples = [Sample(*row) for row in file["samples"].asstr()[()]]
                index_by_id = {sample.id: index for index, sample in enumerate(samples)}
                for field, offsets in file["offsets"].items():
                    self._field_indices[field] = _FieldIndex(path, index_by_id, offsets[()])
            self.samples = self.samples or samples
            if set(samples) != set(self.samples):
                raise MatfuseError(f"{paths[0]} and {path} contain different samples. Run `dvc repro`.")

    @property
    def fields(self) -> KeysView[str]:
        return self._field_indices.keys()

    def get_source_path(self, field: str) -> Path:
        return self._field_indices[field].path

    def get_rows(self, sample: Sample, field: str) -> slice:
        """Return the rows of `sample` in the result of `read_field(field)`."""
        return self._field_indices[field].get_rows(sample)

    def get_byte_count(self, field: str) -> int:
        return self._open_datasets()[field].nbytes

    def read_field(self, field: str) -> np.ndarray:
        """Read the concatenated rows of all samples."""
        return self._open_datasets()[field][()]

    def read(self, sample: Sample, fields: Iterable[str] | None = None) -> Record:
        """Read `fields` of `sample`, or by default all of them."""
        datasets = self._open_datasets()
        return {
            field: datasets[field][self.get_rows(sample, field)]
            for field in (self.fields if fields is None else fields)
        }

    def _open_datasets(self) -> dict[str, h5py.Dataset]:
        """Open the files once per process, because an HDF5 handle does not survive a fork."""
        pid = os.getpid()
        if pid not in self._datasets_by_pid:
            files = {path: h5py.File(path, locking=False, rdcc_nbytes=0) for path in self.paths}
            self._datasets_by_pid[pid] = {
                field: files[self.get_source_path(field)][f"values/{field}"] for field in self.fields
            }
        return self._datasets_by_pid[pid]

    def __getstate__(self) -> dict[str, object]:
        return {**self.__dict__, "_datasets_by_pid": {}}
