"""GeoMat (DeGol, Golparvar-Fard and Hoiem, CVPR 2016): `<Class>/<Train or Test>/*.mat`, unpacked or in its zips."""

import io
import zipfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import PurePath, PurePosixPath

import numpy as np

from matfuse.datasets.capture import Capture
from matfuse.datasets.diagnostics import Diagnostics
from matfuse.datasets.tree import Tree, is_ignored_file, normalize_file_name
from matfuse.errors import wrap_read_errors
from matfuse.io.arrays import has_same_aspect, to_channels_last
from matfuse.io.color import convert_color
from matfuse.io.depth import extract_depth_values
from matfuse.structures.frame import Frame
from matfuse.structures.intrinsics import Intrinsics

CLASSES = (
    "Asphalt", "Brick", "Cement - Granular", "Cement - Smooth", "Concrete - Cast-in-Place", "Concrete - Precast",
    "Foliage", "Grass", "Gravel", "Marble", "Metal - Grills", "Paving", "Soil - Compact", "Soil - Dirt and Vegetation",
    "Soil - Loose", "Soil - Mulch", "Stone - Granular", "Stone - Limestone", "Wood",
)  # fmt: skip
ReadBytes = Callable[[], bytes]


def list_geomat_captures(tree: Tree, diagnostics: Diagnostics) -> list[Capture]:
    """Return one capture for each patch, labelled by its `Class` field."""
    captures = []
    for key, (source, read_bytes) in sorted(_find_patch_files(tree, diagnostics).items()):
        with diagnostics.collect_problem(), wrap_read_errors(source, "a GeoMat patch"):
            class_number = int(_load_fields(read_bytes, "Class")["Class"].item())
            if not 1 <= class_number <= len(CLASSES):
                raise ValueError(f"Class must be in [1, {len(CLASSES)}], got {class_number}")
            capture_id, label = "/".join(key), CLASSES[class_number - 1]
            read = partial(_read_patch, source, read_bytes)
            captures.append(Capture(capture_id, key[1], label, capture_id.casefold(), source, read, is_patch=True))
    return captures


def _find_patch_files(tree: Tree, diagnostics: Diagnostics) -> dict[tuple[str, ...], tuple[str, ReadBytes]]:
    """Return each patch's source and reader by key. An unpacked file takes precedence over its copy in a zip."""
    files: dict[tuple[str, ...], tuple[str, ReadBytes]] = {}
    for path in sorted(tree.files, key=lambda path: path.suffix.lower() != ".zip"):
        if path.suffix.lower() == ".zip":
            with diagnostics.collect_problem(), wrap_read_errors(path, "a zip archive"):
                archive = zipfile.ZipFile(path)
                for name in archive.namelist():
                    if key := _parse_key(PurePosixPath(path.stem, name)):
                        files[key] = f"{path}/{name}", partial(archive.read, name)
        elif key := _parse_key(PurePath(tree.root.name, path.relative_to(tree.root))):
            files[key] = str(path), path.read_bytes
    return files


def _parse_key(path: PurePath) -> tuple[str, ...] | None:
    """Return the class directory, the split and the name, or None if `path` is not a patch."""
    split = path.parent.name.lower()
    if path.suffix.lower() != ".mat" or split not in ("train", "test") or len(path.parts) < 3:
        return None
    if any(map(is_ignored_file, path.parts[1:])):
        return None
    return normalize_file_name(path.parts[-3]), split, normalize_file_name(path.stem)


def _load_fields(read_bytes: ReadBytes, *names: str) -> dict[str, np.ndarray]:
    from scipy.io import loadmat

    fields = loadmat(io.BytesIO(read_bytes()), variable_names=names)
    if missing := [name for name in names if name not in fields]:
        raise ValueError(f"it has no field named {missing[0]}")
    return fields


def _read_patch(source: str, read_bytes: ReadBytes) -> Frame:
    """As in the study, the depth is negated, and the intrinsics apply to the patch's own pixel indices.

    The depth's unit is unknown, so it is neither converted nor checked for plausibility.
    """
    with wrap_read_errors(source, "a GeoMat patch"):
        fields = _load_fields(read_bytes, "Image", "Depth", "Intrinsics")
        color = convert_color(to_channels_last(fields["Image"], source), source)
        depth = extract_depth_values(to_channels_last(-fields["Depth"].astype(np.float32), source), source)
        if not has_same_aspect(color.shape, depth.shape):
            raise ValueError(f"its Image has shape {color.shape} and its Depth {depth.shape}")
        intrinsics = Intrinsics.from_numbers(fields["Intrinsics"])
        return Frame(color, depth, replace(intrinsics, width=color.shape[1], height=color.shape[0]))
