"""Read a camera file of any supported format, or intrinsics from the command line."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from ruamel.yaml import YAML

from matfuse.errors import MatfuseError, wrap_read_errors
from matfuse.io.cameras.colmap import CAMERA_LINE, parse_colmap
from matfuse.io.cameras.documents import parse_document
from matfuse.io.cameras.fields import NoIntrinsicsError, split_numbers
from matfuse.io.cameras.tables import is_table, parse_table
from matfuse.io.text import decode_text
from matfuse.structures.camera import Camera
from matfuse.structures.intrinsics import Intrinsics

_MAX_JSON_MEGABYTES, _MAX_OTHER_MEGABYTES = 64, 1  # A JSON file can hold a camera for each frame.
_NUMBERS = re.compile(r"[-+.,;\deE\s\[\]()\"']+")


@dataclass(frozen=True)
class CameraFile:
    """The cameras of one file by name. Most files hold one; BOP and Nerfstudio hold one for each image."""

    source: str
    cameras: Mapping[str, Camera]

    @cached_property
    def _has_one_camera(self) -> bool:
        return len(set(self.cameras.values())) == 1

    def select_camera(self, *image_paths: Path) -> Camera:
        """Return the file's only camera, or the one named as one of the images, with or without leading zeros."""
        names = [name for path in image_paths for name in (path.stem, re.sub(r"^0*(\d+)(_\D+)?$", r"\1", path.stem))]
        name = next(iter(self.cameras)) if self._has_one_camera else next(filter(self.cameras.get, names), None)
        if name is None:
            raise MatfuseError(
                f"{self.source} holds different cameras ({', '.join(list(self.cameras)[:3])}), and none is named as "
                f"{image_paths[0].name}. Give a file with only the camera that took it."
            )
        return replace(self.cameras[name], source=self.source)


def parse_camera_argument(argument: str) -> CameraFile:
    """Parse `fx,fy,cx,cy[,width,height]`, or read the file that `argument` names."""
    if not _NUMBERS.fullmatch(argument):
        return read_camera_file(Path(argument))
    with wrap_read_errors(f"'{argument}'", "fx,fy,cx,cy"):
        return CameraFile(f"--intrinsics {argument}", {"": Camera(Intrinsics.from_numbers(split_numbers(argument)))})


def read_camera_file(path: Path) -> CameraFile:
    suffix = path.suffix.lower()
    with wrap_read_errors(path, "camera intrinsics"):
        megabytes = _MAX_JSON_MEGABYTES if suffix == ".json" else _MAX_OTHER_MEGABYTES
        if path.stat().st_size > megabytes << 20:
            raise ValueError(f"it is larger than {megabytes} MB")
        match suffix:
            case ".npy":
                cameras = parse_document(np.load(path).ravel().tolist())
            case ".npz":
                with np.load(path) as arrays:
                    cameras = parse_document({key: array.tolist() for key, array in arrays.items()})
            case ".bin":
                raise NoIntrinsicsError("convert it with `colmap model_converter --output_type TXT`")
            case ".json":
                cameras = parse_document(json.loads(path.read_bytes(), object_pairs_hook=_reject_duplicate_keys))
            case ".xml":
                cameras = parse_document(_convert_xml(ElementTree.parse(path).getroot()))
            case _:
                cameras = _parse_text(decode_text(path.read_bytes(), "replace"), suffix)
    return CameraFile(str(path), cameras)


def _parse_text(text: str, suffix: str) -> dict[str, Camera]:
    """Text files are told apart by content, since users redirect any tool's output to any extension."""
    text = "\n".join(text.splitlines())
    uncommented = re.sub(r"(?m)(^|\s)#.*", "", text)
    if CAMERA_LINE.search(uncommented):
        return parse_colmap(uncommented)
    if is_table(uncommented):
        return parse_document(parse_table(uncommented, suffix))
    text = re.sub(r"(?m)^%YAML:.*", "", text)  # OpenCV's directive is not valid YAML.
    text = re.sub(r"(?m)^(\w+)[ \t]*=", r"\1: ", text)
    # The base loader leaves every value as text, so OpenCV's tags need no constructor. An echoed topic repeats.
    return parse_document(next(filter(None, YAML(typ="base").load_all(text)), None))


def _reject_duplicate_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    values = dict(pairs)
    if len(values) < len(pairs) and (duplicates := [key for key, value in pairs if repr(values[key]) != repr(value)]):
        raise ValueError(f"it gives two values for '{duplicates[0]}'")
    return values


def _convert_xml(element: ElementTree.Element) -> Any:
    return {child.tag: _convert_xml(child) for child in element} if len(element) else element.text
