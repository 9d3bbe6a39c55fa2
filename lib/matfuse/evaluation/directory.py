"""Predict a split of a data directory, without the captures that the model was trained on."""

from dataclasses import replace
from itertools import batched
from pathlib import Path

import pandas as pd

from matfuse.config import validate_settings
from matfuse.datasets.capture import Capture
from matfuse.datasets.diagnostics import Diagnostics
from matfuse.datasets.discovery import CaptureDataset, build_dataset, list_captures, list_labels
from matfuse.datasets.provenance import find_trained_groups
from matfuse.datasets.reader import FrameReader
from matfuse.datasets.settings import DataSettings
from matfuse.errors import MatfuseError
from matfuse.evaluation.metrics import build_prediction_table
from matfuse.inference.classifier import Classifier
from matfuse.io.header import Metadata
from matfuse.io.store import BLOCK_SIZE
from matfuse.progress import track_progress


def select_split(classifier: Classifier, root: Path, split: str, reader: FrameReader) -> CaptureDataset:
    """Return the captures of `split`, or `all` of them. Splits are drawn as for the model's own data."""
    diagnostics = Diagnostics()
    captures = list_captures(root, reader, diagnostics)
    diagnostics.raise_problems(root)
    if split != "train" and any(capture.split == split for capture in captures):
        captures = [capture for capture in captures if capture.split == split]  # The others need not be read.
    settings = validate_settings(DataSettings, classifier.metadata["data"], "")
    dataset = build_dataset(captures, settings, Diagnostics())
    captures = [capture for capture in dataset.captures if split in (capture.split, "all")]
    if not captures:
        raise MatfuseError(
            f"{root} has no {split} split, and too few groups to draw one. "
            "Give --split all to score every capture that the model was not trained on."
        )
    if split == "train":
        diagnostics.notes.append("A score on the training split says nothing about new surfaces.")
    else:
        captures = _exclude_trained_captures(captures, dataset, classifier.metadata, diagnostics)
    classes = {name.casefold() for name in classifier.classes}
    labels = {label for capture in captures for label in list_labels(capture, dataset.summaries)}
    for label in sorted(label for label in labels if label.casefold() not in classes):
        diagnostics.problems.append(f"{root} has the class '{label}'; the model has {', '.join(classifier.classes)}.")
    diagnostics.problems += [dataset.read_problems[c.id] for c in captures if c.id in dataset.read_problems]
    diagnostics.raise_problems(root)
    diagnostics.print_notes(root)
    if not labels:
        raise MatfuseError(f"No labelled region in {root} fills a patch. Label larger regions.")
    return replace(dataset, captures=captures)


def predict_dataset(classifier: Classifier, dataset: CaptureDataset) -> pd.DataFrame:
    """Return the prediction for each patch."""
    classes = {name.casefold(): name for name in classifier.classes}
    tables = []
    for block in batched(dataset.read_patches(track_progress(dataset.captures, "evaluate")), BLOCK_SIZE):
        samples = [replace(sample, label=classes[sample.label.casefold()]) for sample, _ in block]
        scores = classifier.score_patches([patch for _, patch in block])
        tables.append(build_prediction_table(samples, classifier.classes, *scores))
    return pd.concat(tables, ignore_index=True)


def _exclude_trained_captures(
    captures: list[Capture], dataset: CaptureDataset, metadata: Metadata, diagnostics: Diagnostics
) -> list[Capture]:
    trained_groups = find_trained_groups(dataset, metadata)
    excluded_ids = [capture.id for capture in captures if dataset.merged_groups[capture.group] in trained_groups]
    if not excluded_ids:
        return captures
    message = (
        f"The model was trained on the groups of {len(excluded_ids)} of the {len(captures)} captures, such as "
        f"{excluded_ids[0]}, by their images or their names."
    )
    if len(excluded_ids) == len(captures):
        raise MatfuseError(f"{message} Score it on other surfaces, or rename the groups if they are other surfaces.")
    diagnostics.notes.append(f"{message} They are not scored.")
    return [capture for capture in captures if dataset.merged_groups[capture.group] not in trained_groups]
