"""Cameras in key-value documents: flat files, Open3D, OpenCV, ROS, RealSense, Kalibr, BOP and Nerfstudio."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import PureWindowsPath
from typing import Any

import numpy as np

from matfuse.io.cameras.depth_scale import find_nested_depth_scales, parse_depth_scales
from matfuse.io.cameras.distortion import DISTORTION_KEY, parse_distortion
from matfuse.io.cameras.fields import Fields, NoIntrinsicsError, normalize_name
from matfuse.io.cameras.ros import REGION_KEYS, apply_camera_info
from matfuse.structures.camera import Camera
from matfuse.structures.intrinsics import Intrinsics

_MATRIX_KEYS = ("k", "cameramatrix", "intrinsicmatrix", "intrinsicsmatrix", "intrinsics", "intrinsic", "camk", "mtx")
_PARAMETER_KEYS = {"fx": ("fx", "flx"), "fy": ("fy", "fly"), "cx": ("cx", "ppx"), "cy": ("cy", "ppy")}
_CAMERA_KEYS = (*_MATRIX_KEYS, "fx", "fy", "flx", "fly", "cameraanglex")
_WIDTH_KEYS = ("width", "imagewidth", "imgwidth", "resolutionwidth", "xres", "w")
_HEIGHT_KEYS = ("height", "imageheight", "imgheight", "resolutionheight", "yres", "h")
_SIZE_KEYS = ("resolution", "imagesize", "imsize", "imageshape", "size")
_MAX_NESTING = 4
_MAX_CENTER_OFFSET = 0.06  # Of a side.


def parse_document(document: Any) -> dict[str, Camera]:
    """Return the document's cameras by name: a section's key, an image id, or the stem of a frame's file."""
    if isinstance(document, list) and not any(isinstance(item, Mapping) for item in document):
        return {"": Camera(Intrinsics.from_numbers(document))}
    sections = list(_find_sections("", document, {}, _MAX_NESTING))
    if not sections:
        raise NoIntrinsicsError("it has no fx, fy, cx and cy, and no matrix named K, camera_matrix or intrinsic_matrix")
    # Depth is aligned to the colour image, so of a device's sensors only the colour camera applies.
    color_sections = [(name, fields) for name, fields in sections if re.search("(?i)colou?r|rgb", name)]
    depth_scales = tuple(sorted(find_nested_depth_scales(document, _MAX_NESTING)))
    cameras: dict[str, Camera] = {}
    for index, (name, fields) in enumerate(color_sections or sections):
        camera = Camera(_parse_intrinsics(fields), parse_depth_scales(fields) or depth_scales)
        if cameras.setdefault(name, camera) != camera:
            cameras[f"{name} ({index})"] = camera
            cameras[f"{name} (first)"] = cameras.pop(name)  # The name is ambiguous, so no image may select it.
    return cameras


def _find_sections(name: str, node: Any, inherited: Mapping[str, Any], nesting: int) -> Iterator[tuple[str, Fields]]:
    """Yield the innermost mappings that hold intrinsics, each with the fields of the mappings around it."""
    if isinstance(node, list) and nesting:
        for item in node:
            yield from _find_sections(name, item, inherited, nesting - 1)
    if not isinstance(node, Mapping) or not nesting:
        return
    own = Fields(node)
    children = {key: value for key, value in node.items() if _is_section(key, value)}
    fields = Fields(dict(inherited) | {key: value for key, value in own.items() if not _is_section(key, value)})
    if "filepath" in own:
        name = PureWindowsPath(own["filepath"]).stem
    has_sections = False
    for key, child in children.items():
        is_wrapper = normalize_name(key) in (*_MATRIX_KEYS, "frames")
        for section in _find_sections(name if is_wrapper else key, child, fields, nesting - 1):
            has_sections = True
            yield section
    has_intrinsics = own.find_key(*_CAMERA_KEYS) or "filepath" in own
    if not has_sections and has_intrinsics and fields.find_key(*_CAMERA_KEYS):
        yield name, fields


def _is_section(key: Any, value: Any) -> bool:
    if isinstance(value, list):
        return any(isinstance(item, Mapping) for item in value)
    is_value = normalize_name(key) in (*REGION_KEYS, *_SIZE_KEYS) or DISTORTION_KEY.fullmatch(normalize_name(key))
    return isinstance(value, Mapping) and not is_value and "data" not in Fields(value)


def _parse_intrinsics(fields: Fields) -> Intrinsics | float:
    distortion = parse_distortion(fields)
    parameters = {name: fields.get_number(*keys) for name, keys in _PARAMETER_KEYS.items()}
    if (matrix := fields.get_array(*_MATRIX_KEYS)) is not None:
        intrinsics = Intrinsics.from_numbers(matrix)
        for name, value in parameters.items():
            if value is not None and not math.isclose(value, getattr(intrinsics, name), abs_tol=0.5):
                raise ValueError(f"it gives two values for '{name}': {value:g} and {getattr(intrinsics, name):g}")
    elif parameters["fx"] is None and not distortion and (radians := fields.get_number("cameraanglex")):
        return math.degrees(radians)
    elif missing := [name for name, value in parameters.items() if value is None]:
        raise ValueError(f"it has no {', '.join(missing)}, and no matrix named K, camera_matrix or intrinsic_matrix")
    else:
        intrinsics = Intrinsics.from_numbers(list(parameters.values()))
    intrinsics.check_skew(fields.get_number("skew") or 0)
    width, height = _parse_size(fields, intrinsics)
    return apply_camera_info(replace(intrinsics, width=width, height=height, distortion=distortion), fields)


def _parse_size(fields: Fields, intrinsics: Intrinsics) -> tuple[int | None, int | None]:
    key = fields.find_key(*_SIZE_KEYS)
    if key and isinstance(fields[key], Mapping) and "data" not in fields[key]:
        return _parse_size(Fields(fields[key]), intrinsics)
    if fields.find_key(*_WIDTH_KEYS, *_HEIGHT_KEYS):
        width, height = fields.get_number(*_WIDTH_KEYS), fields.get_number(*_HEIGHT_KEYS)
        return None if width is None else int(width), None if height is None else int(height)
    if key is None:
        return intrinsics.width, intrinsics.height
    sides = re.findall(r"\d+(?:\.\d*)?", str(fields[key]["data"] if isinstance(fields[key], Mapping) else fields[key]))
    if len(sides) not in (2, 3):
        raise ValueError(f"'{key}' must be a width and a height, got {fields[key]!r}")
    size = np.array(sides[:2], float)
    offset, transposed_offset = (
        abs([intrinsics.cx, intrinsics.cy] / order - 0.5).max() for order in (size, size[::-1])
    )
    is_height_first = transposed_offset < min(offset, _MAX_CENTER_OFFSET)  # As MATLAB and NumPy write it.
    width, height = size[::-1] if is_height_first else size
    return int(width), int(height)
