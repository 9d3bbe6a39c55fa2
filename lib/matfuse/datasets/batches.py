"""Batches of network inputs, prepared one sample at a time or all at once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from matfuse.structures.column import Column, Columns
from matfuse.structures.sample import Record

Batch = dict[str, Tensor]
"""A network's keyword arguments."""


@dataclass(frozen=True)
class BatchedInputs:
    """Marks an input function that prepares a whole batch with tensor operations, on the training device.

    `prepare_batch(..., columns, rngs)` returns a `Batch`. `rngs` has a generator for each sample in training, and is
    None otherwise. Calling this object with `(..., record, rng)` prepares one sample, as any input function does.
    """

    prepare_batch: Callable[..., Batch]

    def __call__(self, *arguments: Any) -> Record:
        *leading_arguments, record, rng = arguments
        batch = self.prepare_batch(*leading_arguments, collate_records([record]), None if rng is None else [rng])
        return {name: value.numpy() for name, value in batch.items()}


def bind_settings(inputs: Callable[..., Record], settings: object) -> Callable[..., Record]:
    """Bind the first argument of an input function. A `BatchedInputs` remains one."""
    if isinstance(inputs, BatchedInputs):
        return BatchedInputs(partial(inputs.prepare_batch, settings))
    return partial(inputs, settings)


def prepare_records(inputs: Callable[..., Record], records: Sequence[Record], device: torch.device) -> Batch:
    """Return a batch on `device`, without augmentation. `inputs` is the result of `bind_settings`."""
    if not isinstance(inputs, BatchedInputs):
        return move_to_device(collate_inputs([inputs(record, None) for record in records]), device)
    columns = {field: column.move_to(device) for field, column in collate_records(records).items()}
    return move_to_device(inputs.prepare_batch(columns, None), device)


def collate_records(records: Sequence[Record]) -> Columns:
    return {field: Column.from_arrays([record[field] for record in records]) for field in records[0]}


def collate_inputs(sample_inputs: Sequence[Record]) -> Batch:
    """Concatenate each input along its first axis. An input named `batch` is replaced by the batch vector."""
    batch = {name: torch.cat([torch.from_numpy(inputs[name]) for inputs in sample_inputs]) for name in sample_inputs[0]}
    if "batch" in batch:
        lengths = [len(inputs["batch"]) for inputs in sample_inputs]
        batch["batch"] = torch.from_numpy(np.arange(len(lengths)).repeat(lengths))
    return batch


def move_to_device(batch: Batch, device: torch.device) -> Batch:
    """Copy `batch` to `device`. float16 is cast to float32 after the copy, which halves the transfer."""
    on_device = {name: value.to(device, non_blocking=True) for name, value in batch.items()}
    return {name: value.float() if value.dtype == torch.float16 else value for name, value in on_device.items()}
