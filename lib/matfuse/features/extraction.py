"""Compute a record for every sample and write the store. Blocks of samples are checkpointed and sharded over ranks."""

from collections.abc import Callable, Sequence
from itertools import batched
from pathlib import Path

import numpy as np
import safetensors.numpy
import torch

from matfuse.io.atomic import write_bytes
from matfuse.io.header import Metadata
from matfuse.io.store import BLOCK_SIZE, write_store
from matfuse.progress import track_progress
from matfuse.runtime import Runtime
from matfuse.structures.sample import Record, Sample

_FLOAT16_MAX = torch.finfo(torch.float16).max


def to_float16_array(x: torch.Tensor) -> np.ndarray:
    """Round `x` to the stores' precision, saturating on overflow. Inference applies the same rounding."""
    return x.float().clamp(-_FLOAT16_MAX, _FLOAT16_MAX).half().cpu().contiguous().numpy()


def extract_to_store(
    path: Path,
    samples: Sequence[Sample],
    compute_records: Callable[[Sequence[Sample]], list[Record]],
    metadata: Metadata,
    runtime: Runtime,
    checkpoint_directory: Path,
) -> None:
    blocks = [
        (checkpoint_directory / f"{index}.block", block) for index, block in enumerate(batched(samples, BLOCK_SIZE))
    ]
    for block_path, block in track_progress(blocks[runtime.rank :: runtime.world_size], path.name):
        if not block_path.exists():
            _write_block(block_path, compute_records(block))
    runtime.synchronize_ranks()
    if runtime.rank == 0:
        with write_store(path) as store:
            store.metadata = metadata
            for block_path, block in blocks:
                for sample, record in zip(block, _read_block(block_path, len(block)), strict=True):
                    store.add(sample, record)


def _write_block(path: Path, records: Sequence[Record]) -> None:
    arrays = {
        f"{index}/{field}": np.ascontiguousarray(values)
        for index, record in enumerate(records)
        for field, values in record.items()
    }
    write_bytes(path, safetensors.numpy.save(arrays))


def _read_block(path: Path, record_count: int) -> list[Record]:
    records = [Record() for _ in range(record_count)]
    for key, values in safetensors.numpy.load_file(path).items():
        index, field = key.split("/")
        records[int(index)][field] = values
    return records
