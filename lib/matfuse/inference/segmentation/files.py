"""Write a material map as images, a cloud and a table."""

import hashlib
import json
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np
from PIL import Image
from PIL.PngImagePlugin import PngImageFile, PngInfo

from matfuse.errors import MatfuseError
from matfuse.inference.segmentation.labels import UNKNOWN
from matfuse.inference.segmentation.material_map import MaterialMap
from matfuse.inference.segmentation.overlay import create_palette, draw_overlay
from matfuse.io.atomic import open_atomic_path
from matfuse.io.digests import hash_file
from matfuse.io.ply import write_ply
from matfuse.io.tables import write_table
from matfuse.structures.frame import Frame

OVERLAY_FILE = "overlay.png"
UNKNOWN_NAME = "(unknown)"
_DATA_FILES = ("labels.png", "confidence.png", "classes.txt", "cloud.ply", "materials.csv")
_DIGESTS_KEY = "matfuse"  # The overlay's text chunk that lists the digests of its own pixels and of the other files.


def check_output_directory(directory: Path) -> None:
    """Raise if a map would overwrite a file in `directory` that an earlier map did not write, or that was edited."""
    if directory.exists() and not directory.is_dir():
        raise MatfuseError(f"{directory} is a file; expected a directory.")
    digests, overlay_digest = {}, None
    with suppress(OSError, SyntaxError, KeyError, ValueError), PngImageFile(directory / OVERLAY_FILE) as overlay:
        digests = dict(json.loads(overlay.info[_DIGESTS_KEY]))
        overlay_digest = _hash_pixels(overlay)
    for name in (*_DATA_FILES, OVERLAY_FILE):
        path = directory / name
        is_own = path.is_file() and digests.get(name, "") == (
            overlay_digest if name == OVERLAY_FILE else hash_file(path)
        )
        if path.exists() and not is_own:
            raise MatfuseError(
                f"{path} is not the unchanged output of an earlier map, and would be overwritten. "
                "Move it, or give another output directory."
            )


def write_map(directory: Path, frame: Frame, material_map: MaterialMap) -> None:
    """Write the six files. None in `directory` changes until all are written."""
    check_output_directory(directory)
    labels = material_map.labels
    with ExitStack() as stack:
        paths = {name: stack.enter_context(open_atomic_path(directory / name)) for name in (*_DATA_FILES, OVERLAY_FILE)}
        Image.fromarray(labels).save(paths["labels.png"])
        confidence = np.rint(255 * material_map.confidence).astype(np.uint8)
        Image.fromarray(confidence).save(paths["confidence.png"], compress_level=1)
        paths["classes.txt"].write_text("".join(f"{name}\n" for name in material_map.classes), encoding="utf-8")
        write_ply(paths["cloud.ply"], frame, create_palette()[labels], labels)
        write_table(paths["materials.csv"], build_table(material_map))
        overlay = draw_overlay(frame.color, labels, material_map.classes)
        digests = {name: hash_file(paths[name]) for name in _DATA_FILES} | {OVERLAY_FILE: _hash_pixels(overlay)}
        chunks = PngInfo()
        chunks.add_text(_DIGESTS_KEY, json.dumps(digests))
        overlay.save(paths[OVERLAY_FILE], compress_level=1, pnginfo=chunks)


def _hash_pixels(image: Image.Image) -> str:
    return hashlib.sha256(image.tobytes()).hexdigest()


def list_materials(material_map: MaterialMap) -> list[tuple[str, float, float]]:
    """Return each class's name, fraction of the pixels and area, and those of the unknown pixels if there are any."""
    rows = [(name, material_map.shares[name], material_map.areas[name]) for name in material_map.classes]
    if unknown_fraction := float((material_map.labels == UNKNOWN).mean()):
        rows.append((UNKNOWN_NAME, unknown_fraction, material_map.unknown_area))
    return rows


def build_table(material_map: MaterialMap) -> list[dict[str, object]]:
    min_depth, max_depth = [round(depth, 3) for depth in material_map.depth_range or ()] or ("", "")
    return [
        {
            "material": name,
            "share": round(fraction, 4),
            "square_metres": round(area, 4),
            "frame_depth_coverage": round(material_map.depth_coverage, 4),
            "frame_min_depth": min_depth,
            "frame_max_depth": max_depth,
        }
        for name, fraction, area in list_materials(material_map)
    ]
