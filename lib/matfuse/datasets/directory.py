"""The directory format: `[<split>/]<class>/[<group>/]<name>_color.<ext>` with `<name>_depth.<ext>`.

A frame with pixel labels has no class directory.
"""

from functools import partial

from matfuse.datasets.annotations import AnnotationIndex, ReadMask
from matfuse.datasets.capture import Capture
from matfuse.datasets.diagnostics import Diagnostics
from matfuse.datasets.names import ROLES
from matfuse.datasets.pairs import Pair, find_pairs
from matfuse.datasets.reader import FrameReader
from matfuse.datasets.tree import Tree
from matfuse.errors import MatfuseError
from matfuse.io.cameras.names import CAMERA_DIRECTORIES
from matfuse.io.frames import read_frame
from matfuse.io.labels.classes import CLASSES_FILE

SPLITS = {
    "train": "train",
    "training": "train",
    "val": "val",
    "valid": "val",
    "validation": "val",
    "test": "test",
    "testing": "test",
}


def list_directory_captures(tree: Tree, reader: FrameReader, diagnostics: Diagnostics) -> list[Capture]:
    pairs = find_pairs(tree, diagnostics)
    split_level = _find_split_level(pairs)
    annotations = AnnotationIndex(tree, pairs, diagnostics)
    site_names = {_get_top_directory(pair, split_level) for pair in pairs if pair.id in annotations.mask_readers}
    captures, unlabeled_ids = [], []
    for pair in pairs:
        read_mask = annotations.mask_readers.get(pair.id)
        top_directory = _get_top_directory(pair, split_level)
        if not read_mask and top_directory in site_names:
            unlabeled_ids.append(pair.id)
        elif not read_mask and site_names and top_directory not in annotations.class_names:
            diagnostics.problems.append(
                f"The captures in '{top_directory}' have no pixel labels, and no label names it as a class. "
                f"Label them, or add '{top_directory}' to {tree.root / CLASSES_FILE} if all of them show that material."
            )
        else:
            with diagnostics.collect_problem():
                captures.append(_create_capture(tree, pair, split_level, reader, read_mask))
    if unlabeled_ids:
        diagnostics.notes.append(
            f"{len(unlabeled_ids)} frames have no labels and are not used, such as {unlabeled_ids[0]}."
        )
    if pairs:
        _report_empty_directories(tree, pairs, split_level, bool(site_names), diagnostics)
    return captures


def _get_top_directory(pair: Pair, split_level: int | None) -> str:
    """Return the case-folded directory that is a patch's class or a labelled frame's group, or "" if there is none."""
    return "".join(_remove_split(pair.parts[:-1], split_level)[1][:1]).casefold()


def _find_split_level(pairs: list[Pair]) -> int | None:
    """Return 0 for `<split>/<class>/`, 1 for `<class>/<split>/`, and None without split directories."""
    for level in (0, 1):
        if any(len(pair.parts) > level + 1 and pair.parts[level].lower() in SPLITS for pair in pairs):
            return level
    return None


def _remove_split(directories: tuple[str, ...], split_level: int | None) -> tuple[str | None, tuple[str, ...]]:
    """Return the split, and the class with the directories below it. The split is None if it is missing."""
    if split_level is None:
        return "", directories
    split = SPLITS.get(directories[split_level].lower()) if len(directories) > split_level else None
    return split, directories[:split_level] + directories[split_level + 1 :]


def _create_capture(
    tree: Tree, pair: Pair, split_level: int | None, reader: FrameReader, read_mask: ReadMask | None
) -> Capture:
    split, directories = _remove_split(pair.parts[:-1], split_level)
    if split is None:
        raise MatfuseError(f"{pair.color} is in no split, though others are. Move it into train/, val/ or test/.")
    if not directories and not read_mask:
        raise MatfuseError(f"{pair.color} is in no class. Move it into a directory for its class, or label its pixels.")
    if (camera := reader.find_camera(pair.color, pair.depth)) is None:
        raise MatfuseError(
            f"{tree.root.joinpath(*pair.parts[:-1][: 2 if split else 1])} has no camera intrinsics. "
            f"Put an intrinsics.json with fx, fy, cx and cy beside its captures, or in {tree.root}."
        )
    label, group_level = ("", 1) if read_mask else (directories[0], 2)
    group = "/".join(directories[:group_level]) if len(directories) >= group_level else pair.id
    read = partial(read_frame, pair.color, pair.depth, camera, reader.units)
    return Capture(pair.id, split, label, group.casefold(), str(pair.depth), read, read_mask=read_mask)


def _report_empty_directories(
    tree: Tree, pairs: list[Pair], split_level: int | None, has_masks: bool, diagnostics: Diagnostics
) -> None:
    """A class without captures is a problem, as is a link to an empty directory, such as an unmounted disk."""
    class_level = 1 if split_level == 0 else 0
    occupied = {pair.parts[:end] for pair in pairs for end in range(len(pair.parts))}
    labels = {parts[class_level].casefold() for parts in occupied if len(parts) > class_level}
    nonempty_directories = {
        parent for directory in {path.parent for path in tree.files} for parent in (directory / "_").parents
    }
    for directory in tree.directories:
        parts = tree.get_parts(directory)
        if parts in occupied or parts[-1] in CAMERA_DIRECTORIES:
            continue
        is_class = len(parts) == class_level + 1 and (split_level != 0 or parts[0].lower() in SPLITS)
        is_empty = directory not in nonempty_directories
        if is_class and parts[-1].casefold() not in labels and not has_masks:
            diagnostics.problems.append(f"The class {directory} has no captures. Add some, or move the directory away.")
        elif is_empty and directory.is_symlink():
            diagnostics.problems.append(
                f"{directory} links to {directory.readlink()}, which is empty. Mount it or remove the link."
            )
        elif parts[:-1] in occupied and parts[-1].lower() not in ROLES and (is_empty or not has_masks):
            diagnostics.notes.append(f"{directory} has no captures.")
