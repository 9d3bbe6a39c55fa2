"""Turn a store's records into batches of network inputs."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from matfuse.datasets.batches import Batch, BatchedInputs, collate_inputs, collate_records, move_to_device
from matfuse.io.store import Store
from matfuse.runtime import Runtime
from matfuse.seeding import derive_seed
from matfuse.structures.column import Column, Columns
from matfuse.structures.sample import Record, Sample

_CPU = torch.device("cpu")


@dataclass(frozen=True)
class ModelDataset:
    """The samples of a store, as inputs of one network.

    Attributes:
        prepare_inputs: `(record, rng)` -> one sample's keyword arguments, augmented unless `rng` is None.
            A `BatchedInputs` is applied to whole batches.
        aliases: Maps a name in `fields` to the store field that is read in its place.
        resident_values: Caches the rows of all samples, by store field and device. Copies from `replace` share it.
    """

    store: Store
    fields: Sequence[str]
    prepare_inputs: Callable[[Record, np.random.Generator | None], Record]
    aliases: Mapping[str, str] = field(default_factory=dict)
    resident_values: dict[tuple[str, torch.device], Tensor] = field(default_factory=dict, repr=False)

    @property
    def classes(self) -> list[str]:
        return sorted({sample.label for sample in self.store.samples})

    def select_samples(self, *splits: str) -> list[Sample]:
        return [sample for sample in self.store.samples if sample.split in splits]

    def encode_labels(self, samples: Sequence[Sample]) -> Tensor:
        class_indices = {name: index for index, name in enumerate(self.classes)}
        return torch.tensor([class_indices[sample.label] for sample in samples])

    def read_inputs(self, sample: Sample, seed: int | None = None) -> Record:
        """Return the inputs of `sample`, augmented if `seed` is given. The result depends on no global state."""
        return self.prepare_inputs(self._read_record(sample), None if seed is None else _create_rng(seed, sample))

    def compute_input_widths(self) -> dict[str, int]:
        """Return the size of the last dimension of each input that has at least two."""
        inputs = self.read_inputs(self.store.samples[0])
        return {name: value.shape[-1] for name, value in inputs.items() if value.ndim > 1}

    def load_batches(
        self, batches: Sequence[Sequence[Sample]], runtime: Runtime, seed: int | None = None
    ) -> Iterator[Batch]:
        """Yield each of `batches` on `runtime.device`.

        The fields stay in memory if they fit in `runtime.resident_byte_limit`, and are streamed from the store
        otherwise. Neither that nor the number of loader workers changes the result.
        """
        if not isinstance(self.prepare_inputs, BatchedInputs):
            self._load_resident_values(_CPU, runtime)
            for batch in _map_in_workers(partial(self._read_batch, seed=seed), batches, runtime):
                yield move_to_device(batch, runtime.device)
            return
        for samples, columns in zip(batches, self._load_columns(batches, runtime), strict=True):
            rngs = None if seed is None else [_create_rng(seed, sample) for sample in samples]
            yield move_to_device(self.prepare_inputs.prepare_batch(columns, rngs), runtime.device)

    @property
    def _stored_fields(self) -> dict[str, str]:
        """The store field that is read for each of `fields`."""
        return {name: self.aliases.get(name, name) for name in self.fields}

    def _load_resident_values(self, device: torch.device, runtime: Runtime) -> dict[str, Tensor] | None:
        """Return the rows of all samples for each field, read once and kept on `device`, or None if they do not fit."""
        if sum(map(self.store.get_byte_count, self._stored_fields.values())) > runtime.resident_byte_limit:
            return None
        for stored in self._stored_fields.values():
            if (stored, device) not in self.resident_values:
                self.resident_values[stored, device] = torch.from_numpy(self.store.read_field(stored)).to(device)
        return {name: self.resident_values[stored, device] for name, stored in self._stored_fields.items()}

    def _read_record(self, sample: Sample) -> Record:
        """Return arrays that the caller may modify."""
        if all((stored, _CPU) in self.resident_values for stored in self._stored_fields.values()):
            return {
                name: self.resident_values[stored, _CPU].numpy()[self.store.get_rows(sample, stored)].copy()
                for name, stored in self._stored_fields.items()
            }
        return dict(zip(self.fields, self.store.read(sample, self._stored_fields.values()).values(), strict=True))

    def _read_batch(self, samples: Sequence[Sample], seed: int | None) -> Batch:
        return collate_inputs([self.read_inputs(sample, seed) for sample in samples])

    def _load_columns(self, batches: Sequence[Sequence[Sample]], runtime: Runtime) -> Iterator[Columns]:
        if values := self._load_resident_values(runtime.device, runtime):
            for samples in batches:
                yield {name: self._select_column(values[name], samples, name) for name in self.fields}
        else:
            for columns in _map_in_workers(self._read_columns, batches, runtime):
                yield {name: column.move_to(runtime.device) for name, column in columns.items()}

    def _select_column(self, values: Tensor, samples: Sequence[Sample], name: str) -> Column:
        stored = self._stored_fields[name]
        slices = [self.store.get_rows(sample, stored) for sample in samples]
        starts = np.array([rows.start for rows in slices])
        return Column(values, starts, np.array([rows.stop for rows in slices]) - starts)

    def _read_columns(self, samples: Sequence[Sample]) -> Columns:
        return collate_records([self._read_record(sample) for sample in samples])


def _create_rng(seed: int, sample: Sample) -> np.random.Generator:
    return np.random.default_rng(derive_seed(seed, sample.id))


def _map_in_workers[T](
    read_batch: Callable[[Sequence[Sample]], T], batches: Sequence[Sequence[Sample]], runtime: Runtime
) -> Iterator[T]:
    loader = DataLoader(
        _BatchDataset(read_batch, batches),
        batch_size=None,
        num_workers=runtime.worker_count,
        # With Python's default, a fork server, the workers would import PyTorch again in every epoch.
        multiprocessing_context="fork" if runtime.worker_count and sys.platform == "linux" else None,
        pin_memory=runtime.device.type == "cuda",
        generator=torch.Generator(),
    )
    return iter(loader)


@dataclass(frozen=True)
class _BatchDataset(Dataset):
    read_batch: Callable[[Sequence[Sample]], object]
    batches: Sequence[Sequence[Sample]]

    def __len__(self) -> int:
        return len(self.batches)

    def __getitem__(self, index: int) -> object:
        return self.read_batch(self.batches[index])
