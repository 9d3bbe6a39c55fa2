"""A data directory as labelled captures in three splits."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from matfuse.datasets.capture import Capture
from matfuse.datasets.diagnostics import Diagnostics
from matfuse.datasets.directory import list_directory_captures
from matfuse.datasets.duplicates import merge_duplicate_groups
from matfuse.datasets.geomat import list_geomat_captures
from matfuse.datasets.reader import FrameReader
from matfuse.datasets.settings import DataSettings
from matfuse.datasets.splits import (
    assign_splits,
    keep_classes_in_training,
    keep_scarce_classes_in_training,
    replace_test_with_validation_if_scarce,
)
from matfuse.datasets.summary import CaptureSummary, summarize_captures
from matfuse.datasets.tree import list_tree
from matfuse.errors import MatfuseError
from matfuse.progress import track_progress
from matfuse.structures.frame import Frame
from matfuse.structures.sample import Sample


@dataclass(frozen=True)
class CaptureDataset:
    """Captures in their splits. `summaries` and `read_problems` hold the usable and the other ones, by id."""

    captures: list[Capture]
    summaries: dict[str, CaptureSummary]
    read_problems: dict[str, str]
    merged_groups: dict[str, str]  # By a capture's group: the group that it forms with its near-duplicates.
    class_names: dict[str, str]  # By case-folded name, since `train/Brick` and `test/brick` are one class.
    patch_degrees: float

    def get_class_name(self, label: str) -> str:
        return self.class_names[label.casefold()]

    def read_patches(self, captures: Iterable[Capture]) -> Iterator[tuple[Sample, Frame]]:
        for capture in captures:
            group = self.merged_groups[capture.group]
            for patch in capture.extract_patches(*capture.read_frame_and_mask(), self.patch_degrees):
                yield Sample(patch.id, capture.split, self.get_class_name(patch.label), group), patch.frame


def list_labels(capture: Capture, summaries: Mapping[str, CaptureSummary]) -> list[str]:
    """Return the classes of a capture's patches. An unreadable frame has none."""
    if capture.label:
        return [capture.label]
    return list(summaries[capture.id].patch_counts) if capture.id in summaries else []


def list_captures(root: Path, reader: FrameReader, diagnostics: Diagnostics) -> list[Capture]:
    """Return the captures in the directory format or in GeoMat's layout, with the splits that the layout gives."""
    tree = list_tree(root)
    directory_diagnostics, geomat_diagnostics = Diagnostics(), Diagnostics()
    captures = list_directory_captures(tree, reader, directory_diagnostics)
    is_geomat = False
    if not captures:
        captures = list_geomat_captures(tree, geomat_diagnostics)
        is_geomat = bool(captures or not directory_diagnostics.problems)
    diagnostics.problems += tree.describe_broken_links()
    selected = geomat_diagnostics if is_geomat else directory_diagnostics
    diagnostics.problems += selected.problems
    diagnostics.notes += selected.notes
    if not captures and not diagnostics.problems:
        raise MatfuseError(
            f"The data directory {root} holds no captures. Expected <split>/<class>/<name>_color.jpg with "
            "<name>_depth.png, or GeoMat's <Class>/Train/*.mat."
        )
    return captures


def build_dataset(captures: list[Capture], settings: DataSettings, diagnostics: Diagnostics) -> CaptureDataset:
    """Read every capture, merge the groups of near-duplicates, and draw the splits that the layout lacks."""
    summaries, read_problems = summarize_captures(track_progress(captures, "read"), settings.patch_degrees)
    merged_groups = merge_duplicate_groups(captures, summaries, diagnostics)
    fractions = {"test": settings.test_fraction, "val": settings.validation_fraction}
    missing = {split: value for split, value in fractions.items() if all(c.split != split for c in captures)}
    pool = [capture for capture in captures if capture.split in ("", "train")]
    splits = _draw_splits(pool, summaries, merged_groups, missing)
    assigned = {capture.id: replace(capture, split=splits[merged_groups[capture.group]]) for capture in pool}
    class_names = {
        label.casefold(): label
        for capture in sorted(captures, key=lambda capture: capture.split == "train")  # Its spelling prevails.
        for label in [capture.label, *(summaries[capture.id].pixel_counts if capture.id in summaries else ())]
    }
    captures = [assigned.get(capture.id, capture) for capture in captures]
    return CaptureDataset(captures, summaries, read_problems, merged_groups, class_names, settings.patch_degrees)


def _draw_splits(
    captures: list[Capture],
    summaries: Mapping[str, CaptureSummary],
    merged_groups: Mapping[str, str],
    fractions: Mapping[str, float],
) -> dict[str, str]:
    """Return the split of each merged group. A split of `fractions` stays empty if training needs its groups."""
    # Frames with pixel labels have the label "", so they are split as one stratum.
    splits = assign_splits(
        [c.label.casefold() for c in captures], [merged_groups[c.group] for c in captures], fractions
    )
    keep_classes_in_training(
        splits, [(label.casefold(), merged_groups[c.group]) for c in captures for label in list_labels(c, summaries)]
    )
    patches = [
        (label.casefold(), merged_groups[capture.group])
        for capture in captures
        if capture.id in summaries
        for label in summaries[capture.id].patch_counts.elements()
    ]
    keep_scarce_classes_in_training(splits, patches, {merged_groups[c.group] for c in captures if c.read_mask})
    if "val" in fractions:
        replace_test_with_validation_if_scarce(splits, patches)
    return splits
