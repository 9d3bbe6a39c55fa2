"""Check that a data directory can train a model, and that no score of it would leak."""

from collections import defaultdict
from pathlib import Path

from matfuse.datasets.diagnostics import Diagnostics
from matfuse.datasets.discovery import CaptureDataset, build_dataset, list_captures, list_labels
from matfuse.datasets.reader import FrameReader
from matfuse.datasets.settings import DataSettings
from matfuse.io.cameras.reader import CameraFile
from matfuse.io.depth import DepthUnits

MAX_CLASSES = 255


def load_training_dataset(
    settings: DataSettings, camera_file: CameraFile | None = None
) -> tuple[CaptureDataset, Diagnostics]:
    """Return the dataset at `settings.path`, with all of its problems and notes."""
    diagnostics = Diagnostics()
    reader = FrameReader(camera_file, DepthUnits(settings.depth_scale))
    dataset = build_dataset(list_captures(Path(settings.path), reader, diagnostics), settings, diagnostics)
    diagnostics.problems += dataset.read_problems.values()
    if dataset.captures:
        _check_splits(dataset, diagnostics)
    return dataset, diagnostics


def _check_splits(dataset: CaptureDataset, diagnostics: Diagnostics) -> None:
    splits_by_label, splits_by_group = defaultdict(set), defaultdict(set)
    for capture in dataset.captures:
        for label in list_labels(capture, dataset.summaries):
            splits_by_label[dataset.get_class_name(label)].add(capture.split)
        splits_by_group[capture.group].add(capture.split)
    problems = diagnostics.problems
    has_test_split = any("test" in splits for splits in splits_by_label.values())
    for label in sorted(set(dataset.class_names.values()) - {"", *splits_by_label}):
        diagnostics.notes.append(
            f"The class '{label}' fills no patch, so it is not learnt. Label a larger region of it."
        )
    if not 2 <= len(splits_by_label) <= MAX_CLASSES:
        problems.append(f"Training needs 2 to {MAX_CLASSES} classes, but the data has {len(splits_by_label)}.")
    for label, splits in sorted(splits_by_label.items()):
        if "train" not in splits:
            problems.append(
                f"The class '{label}' has no training captures. Add some, or remove it from the other splits."
            )
        elif has_test_split and "test" not in splits:
            diagnostics.notes.append(
                f"The class '{label}' has no test captures, so it is not scored. Add another surface of it."
            )
    for group, splits in splits_by_group.items():
        if len(splits) > 1:
            problems.append(
                f"The group {group} lies in {' and '.join(sorted(splits))}, which is a leak. "
                "Keep it in one split, or rename one if they are two surfaces."
            )
    if not has_test_split:
        diagnostics.notes.append(
            "There are too few groups for a test split, so all of them train the model and no test score can be "
            "measured. Label more surfaces of each class, or add a test/ directory. Near-duplicates count as one."
        )
