"""Render the report: one self-contained HTML page, with its figures embedded as data URLs."""

import base64
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from matfuse.datasets import geomat
from matfuse.evaluation.metrics import compute_bootstrap_interval, compute_correctness, compute_recalls
from matfuse.evaluation.report.figures import render_curves, render_patch, render_voxel_groups
from matfuse.evaluation.results import Results
from matfuse.io.store import Store

_PUBLISHED_ACCURACIES = {
    "dg_v1": 0.38, "dg_v2": 0.6145, "deepten": 0.6855, "dg_v4": 0.7508, "dg_v3": 0.7655, "fusion": 0.7721,
}  # fmt: skip
"""The study's accuracies on GeoMat, each at its best test epoch."""

_MAX_EXAMPLE_COUNT = 20
_MAX_ERROR_COUNT = 8


def render_report(results: Mapping[str, Results], store: Store, maps: Mapping[str, Any]) -> str:
    """`results` is keyed by model name, and includes `fusion`. `store` joins all five of the pipeline's stores.

    `maps` has the metrics of the fusion model's maps, and their `examples`.
    """
    classes = sorted({sample.label for sample in store.samples})
    samples_by_id = {sample.id: sample for sample in store.samples}
    first_samples = {sample.label: sample for sample in reversed(store.samples)}
    examples = {label: store.read(first_samples[label]) for label in classes[:_MAX_EXAMPLE_COUNT]}
    predictions = {name: result.predictions for name, result in results.items()}
    errors = _select_confident_errors(predictions["fusion"]).itertuples()
    return _load_template().render(
        results=results,
        maps=maps,
        classes=classes,
        split_sizes=Counter(sample.split for sample in store.samples),
        test_group_count=len({sample.group for sample in store.samples if sample.split == "test"}),
        finetuned="finetuned_splits" in store.metadata,
        published=_PUBLISHED_ACCURACIES if tuple(classes) == geomat.CLASSES else {},
        intervals={
            name: compute_bootstrap_interval(compute_correctness(table), table["group"])
            for name, table in predictions.items()
            if not table.empty
        },
        recalls={name: compute_recalls(table).to_dict() for name, table in predictions.items()},
        confusions={name: _count_confusions(table, classes) for name, table in predictions.items()},
        curves=render_curves({name: result.curves for name, result in results.items()}),
        patches=[(label, render_patch(record)) for label, record in examples.items()],
        voxel_groups=[(label, render_voxel_groups(record)) for label, record in examples.items()],
        errors=[(error, render_patch(store.read(samples_by_id[error.id]))) for error in errors],
    )


def _load_template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.filters["percent"] = lambda value: "-" if value is None else f"{100 * value:.1f}"
    environment.filters["data_url"] = lambda png: f"data:image/png;base64,{base64.b64encode(png).decode()}"
    return environment.get_template("page.html")


def _count_confusions(predictions: pd.DataFrame, classes: list[str]) -> list[list[int]]:
    """Return the confusion matrix, with a row for each actual class and a column for each predicted class."""
    counts = Counter(zip(predictions["actual"], predictions["predicted"], strict=True))
    return [[counts[actual, predicted] for predicted in classes] for actual in classes]


def _select_confident_errors(predictions: pd.DataFrame) -> pd.DataFrame:
    """Return the incorrect predictions of highest confidence, at most one from each group."""
    errors = predictions[compute_correctness(predictions) == 0]
    by_confidence = errors.sort_values("confidence", ascending=False, kind="stable")
    return by_confidence.drop_duplicates("group").head(_MAX_ERROR_COUNT)
