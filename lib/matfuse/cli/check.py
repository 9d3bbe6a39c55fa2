"""`matfuse check`."""

from collections import defaultdict
from typing import TYPE_CHECKING

from typer import Exit

from matfuse.cli.options import DataDirectory, DepthScaleOption, FovOption, IntrinsicsOption, parse_camera_options

if TYPE_CHECKING:
    from matfuse.datasets.discovery import CaptureDataset

_SPLITS = ("train", "val", "test")


def check_directory(
    directory: DataDirectory,
    intrinsics: IntrinsicsOption = None,
    fov: FovOption = None,
    depth_scale: DepthScaleOption = None,
) -> None:
    """Summarise a data directory and list every problem in it."""
    from matfuse.config import validate_settings
    from matfuse.datasets.settings import DataSettings
    from matfuse.datasets.validation import load_training_dataset

    settings = validate_settings(DataSettings, {"path": str(directory), "depth_scale": depth_scale}, "")
    dataset, diagnostics = load_training_dataset(settings, parse_camera_options(intrinsics, fov))
    _print_summary(dataset)
    problems = list(dict.fromkeys(diagnostics.problems))
    print(f"Problems: {len(problems) or 'none'}.")
    for line in (*(f"- {problem}" for problem in problems), *(f"note: {note}" for note in diagnostics.notes)):
        print(line)
    raise Exit(1 if problems else 0)


def _print_summary(dataset: "CaptureDataset") -> None:
    patch_counts: dict[tuple[str, str], int] = defaultdict(int)
    pixel_counts: dict[str, int] = defaultdict(int)
    groups, distances = defaultdict(set), defaultdict(list)
    for capture in dataset.captures:
        if not (summary := dataset.summaries.get(capture.id)):
            continue
        for label in {*summary.patch_counts, *summary.pixel_counts}:
            name = dataset.get_class_name(label)
            patch_counts[name, capture.split] += summary.patch_counts[label]
            pixel_counts[name] += summary.pixel_counts.get(label, 0)
            groups[name, capture.split].add(dataset.merged_groups[capture.group])
            distances[name].append(summary.median_depth)
    has_masks = any(pixel_counts.values())
    heading = "patches (groups)"
    width = max(map(len, [heading, *distances]))
    print(
        heading.ljust(width),
        *(split.rjust(12) for split in _SPLITS),
        *["  labelled pixels"] * has_masks,
        "  median depth of a capture",
    )
    for label, depths in sorted(distances.items()):
        cells = [f"{patch_counts[label, split]} ({len(groups[label, split])})".rjust(12) for split in _SPLITS]
        cells += [f"{pixel_counts[label]:17,}"] * has_masks
        print(label.ljust(width), *cells, f"  {min(depths):.2f} to {max(depths):.2f} m")
    print(
        f"\n{len(dataset.captures)} captures, {sum(patch_counts.values())} patches, {len(distances)} classes.", end=" "
    )
