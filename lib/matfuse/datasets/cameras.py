"""Find the camera file that applies to a capture."""

import re
from collections import defaultdict
from dataclasses import replace
from functools import cache
from json import JSONDecodeError
from pathlib import Path

from matfuse.datasets.names import parse_image_name
from matfuse.datasets.tree import list_parent_directories
from matfuse.errors import MatfuseError, wrap_read_errors
from matfuse.io.cameras.fields import NoIntrinsicsError
from matfuse.io.cameras.names import NameKind, classify_name, list_camera_files, parse_camera_scope
from matfuse.io.cameras.reader import CameraFile, read_camera_file
from matfuse.structures.camera import Camera
from matfuse.structures.intrinsics import Intrinsics

_CAMERA_TERMS = re.compile(rb"focal|intrinsic|principal|camera.?m(atri|t)x|\bfx\b", re.IGNORECASE)


class CameraFinder:
    """Finds the nearest camera file up the tree. It lists each directory and reads each file once."""

    def __init__(self) -> None:
        self._list_by_scope = cache(_list_by_scope)
        self._read_file = cache(_read_or_return_error)

    def find_camera(self, color: Path, depth: Path) -> Camera | None:
        image_name = parse_image_name((), color.stem)
        capture_scopes = [name.casefold() for name in (color.stem, image_name.name + image_name.qualifier)]
        for level, directory in enumerate(list_parent_directories(color)):
            paths_by_scope = self._list_by_scope(directory)
            is_near = level <= 1  # The capture's directory, or the one above its `color/`.
            for scope in [*capture_scopes, ""] if is_near else [""]:
                if files := self._read_files(paths_by_scope.get(scope, [])):
                    return _merge_cameras([file.select_camera(color, depth) for file in files])
            if level == 0 and (scope := next(filter(None, paths_by_scope), "")):
                raise MatfuseError(
                    f"{paths_by_scope[scope][0]} is not named after {color.name}, which has no camera file of its own. "
                    "Add one, or put an intrinsics.json in that directory."
                )
        return None

    def _read_files(self, paths: list[Path]) -> list[CameraFile]:
        """Read the files of one scope. Loose names count only where no other name gives a camera."""
        for path in paths:
            if classify_name(path) == NameKind.DISTORTION:
                raise MatfuseError(
                    f"{path} is not read on its own. Move its coefficients into the camera file, as `D`."
                )
        results = {path: self._read_file(path) for path in paths if classify_name(path) != NameKind.LOOSE}
        if not any(isinstance(result, CameraFile) for result in results.values()):
            results = {path: self._read_file(path) for path in paths}
        files = [result for result in results.values() if isinstance(result, CameraFile)]
        for path, result in results.items():
            if isinstance(result, MatfuseError) and not _is_skipped(path, result, bool(files)):
                raise MatfuseError(str(result))
        return files


def _is_skipped(path: Path, error: MatfuseError, has_other_camera: bool) -> bool:
    """Whether `path` has a vague name and an unknown format, and either mentions no camera or lies beside one."""
    cause = error.__cause__
    is_recognized = isinstance(cause, ValueError) and not isinstance(cause, NoIntrinsicsError | JSONDecodeError)
    if is_recognized or classify_name(path) not in (NameKind.GENERIC, NameKind.LOOSE):
        return False
    return has_other_camera or not _mentions_camera(path)


def _mentions_camera(path: Path) -> bool:
    with wrap_read_errors(path, "camera intrinsics"), path.open("rb") as file:
        return path.suffix == ".bin" or bool(_CAMERA_TERMS.search(file.read(1 << 16).replace(b"\0", b"")))


def _list_by_scope(directory: Path) -> dict[str, list[Path]]:
    paths_by_scope = defaultdict(list)
    for path in list_camera_files(directory):
        paths_by_scope[str(parse_camera_scope(path)).casefold()].append(path)
    return dict(paths_by_scope)


def _read_or_return_error(path: Path) -> CameraFile | MatfuseError:
    try:
        return read_camera_file(path)
    except MatfuseError as error:
        return error


def _merge_cameras(cameras: list[Camera]) -> Camera:
    """Return the camera that states all that the others do, such as a full calibration beside its bare matrix."""
    for camera in cameras:
        if all(_is_implied(other, camera) for other in cameras):
            return camera
    raise MatfuseError(f"{' and '.join(camera.source for camera in cameras)} give different cameras. Keep one of them.")


def _is_implied(partial: Camera, complete: Camera) -> bool:
    a, b = partial.intrinsics, complete.intrinsics
    if isinstance(a, Intrinsics) and isinstance(b, Intrinsics):
        a = replace(a, width=a.width or b.width, height=a.height or b.height, distortion=a.distortion or b.distortion)
    return a == b and (not partial.depth_scales or set(complete.depth_scales or [0]) <= set(partial.depth_scales))
