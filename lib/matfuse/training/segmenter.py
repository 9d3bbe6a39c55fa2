"""Fit a segmenter to the training and validation patches, at its backbone's input size."""

from collections.abc import Sequence
from functools import partial
from itertools import batched
from pathlib import Path
from typing import cast

import numpy as np
import torch
from torch import Tensor

from matfuse.datasets.batches import BatchedInputs
from matfuse.features.extraction import extract_to_store, to_float16_array
from matfuse.features.tiles import extract_color_parts, extract_tile_parts
from matfuse.io.header import Metadata
from matfuse.io.store import Store
from matfuse.models.definition import Model
from matfuse.models.segmenter import HEADS, build_probes
from matfuse.models.settings import FitSettings
from matfuse.models.statistics import flatten_statistics
from matfuse.nets.backbone import Backbone
from matfuse.nets.probes import ProbeNet
from matfuse.nets.segmenter import (
    APPEARANCE,
    CELLS_PER_TILE,
    EMBEDDING_WIDTHS,
    Segmenter,
    resize_cells,
    select_embedded_channels,
)
from matfuse.runtime import Runtime
from matfuse.structures.sample import Record, Sample
from matfuse.training.embedding import fit_embedding
from matfuse.training.fit import create_job
from matfuse.training.novelty import select_evenly
from matfuse.training.probe_runs import ProbeResources
from matfuse.training.probes import fit_probes
from matfuse.transforms.outliers import render_outlier_images
from matfuse.transforms.patches import record_to_frame

_FIT_SETTINGS = FitSettings(folds=5, refit=True, batch_size=256)
_MAX_EMBEDDED_SAMPLES = 2048


@torch.no_grad()
def train_segmenter(
    backbone: Backbone, patches: Store, runtime: Runtime, checkpoint_directory: Path
) -> tuple[Segmenter, Metadata]:
    """Return the segmenter, and the description that `load_segmenter` needs. No step is random."""
    checkpoint_directory.mkdir(exist_ok=True)
    path = checkpoint_directory / "tiles.h5"
    samples = [sample for sample in patches.samples if sample.split != "test"]
    compute_records = partial(_compute_records, backbone, patches)
    extract_to_store(path, samples, compute_records, patches.metadata, runtime, checkpoint_directory)
    runtime.synchronize_ranks()
    store = Store(path)
    parts = [field for field in store.fields if field != APPEARANCE and not field.endswith("_cells")]
    inputs = BatchedInputs(lambda _, columns, rngs: flatten_statistics(columns, rngs))
    model = Model(FitSettings, lambda _: parts, inputs, build_probes, HEADS)
    job = create_job("map", model, _FIT_SETTINGS, store, 0, runtime, checkpoint_directory)
    result = fit_probes(job, _FIT_SETTINGS, ProbeResources(_extract_outliers(backbone)))

    embedded_samples = [samples[index] for index in select_evenly(len(samples), _MAX_EMBEDDED_SAMPLES)]
    cells = {part: _read_cells(store, embedded_samples, part) for part in EMBEDDING_WIDTHS}
    embedded_widths = {part: values.shape[2] for part, values in cells.items()}
    segmenter = Segmenter(cast(ProbeNet, result.network), embedded_widths)
    segmenter.temperatures = torch.tensor(result.temperatures)
    for part, values in cells.items():
        fit_embedding(cast(torch.nn.Linear, segmenter.embeddings[part]), values)
    return segmenter, {
        "size": backbone.preprocessing.size,
        "widths": job.dataset.compute_input_widths(),
        "embedded_widths": embedded_widths,
        "validation_accuracy": result.validation_accuracy,
    }


def _compute_records(backbone: Backbone, patches: Store, samples: Sequence[Sample]) -> list[Record]:
    """Each part's statistics (1, 2 or 3, C), and `<part>_cells` (cells, C): a quarter of an embedded part's cells."""
    records = []
    for batch in batched(samples, backbone.micro_batch_size):
        parts = extract_tile_parts(backbone, [record_to_frame(patches.read(sample)) for sample in batch])
        fields = {name: to_float16_array(part.compute_statistics()[:, None]) for name, part in parts.items()}
        for name in EMBEDDING_WIDTHS:
            cells = resize_cells(select_embedded_channels(name, parts[name].feature_map).float(), CELLS_PER_TILE)
            fields[f"{name}_cells"] = to_float16_array(cells[..., ::2, ::2].flatten(2).mT)
        records += [{field: values[index] for field, values in fields.items()} for index in range(len(batch))]
    return records


def _extract_outliers(backbone: Backbone) -> dict[str, Tensor]:
    images = torch.from_numpy(np.stack(list(render_outlier_images().values())))
    batches = [extract_color_parts(backbone, batch) for batch in images.split(backbone.micro_batch_size)]
    return {name: torch.cat([b[name].compute_statistics().flatten(1) for b in batches]).cpu() for name in batches[0]}


def _read_cells(store: Store, samples: Sequence[Sample], part: str) -> Tensor:
    field = f"{part}_cells"
    return torch.from_numpy(np.stack([store.read(sample, [field])[field] for sample in samples]))
