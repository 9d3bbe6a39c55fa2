"""The names and directories under which tools save camera files."""

import re
from enum import IntEnum, auto
from pathlib import Path

_SUFFIXES = (".json", ".yaml", ".yml", ".txt", ".csv", ".xml", ".npy", ".npz", ".pincam")
_SPECIFIC_STEM = re.compile(
    r"((camera|cam|color|colour|rgb)_?)?intrinsics?(_(color|colour|rgb))?"
    r"|((color|colour|rgb)_)?camera_?(info|matrix)|scene_camera|cam_k|(.*_)?camchain(_.*)?"
)
_GENERIC_STEM = re.compile(r"cameras?|(camera_)?calib(ration)?|cam(era)?_param(eter)?s|transforms(_[a-z]+)?|k|ost")
_LOOSE_STEM = re.compile(r"(?!.*(depth|extrinsic|pose|infra|_ir\b))(.*(intrinsic|calib|camera|cam_info).*|left)")
_DISTORTION_STEM = re.compile(r"dist(ortion)?(_?coef[a-z]*)?")
_CAPTURE_STEM = re.compile(
    r"(?!depth)(.+)[-_. ](?:intrinsics?|camera_info)|(\d+)[-_. ]camera|intrinsics?[-_ ]?(\d+)", re.IGNORECASE
)

_PER_CAPTURE_DIRECTORIES = ("intrinsic", "intrinsics", "lowres_wide_intrinsics")
CAMERA_DIRECTORIES = (*_PER_CAPTURE_DIRECTORIES, "calib", "calibration", "sparse", "sparse/0")
"""Subdirectories in which ScanNet, ARKitScenes, COLMAP and users keep the camera files of the directory above."""


class NameKind(IntEnum):
    """How surely a name is that of a whole directory's camera file."""

    SPECIFIC = auto()  # Such as intrinsics.json.
    GENERIC = auto()  # Such as calibration.txt, which may describe something else.
    LOOSE = auto()  # Such as head_camera.yaml or intrinsics (1).json.
    DISTORTION = auto()  # Such as dist_coeffs.npy, which is only a part of a camera.


def classify_name(path: Path) -> NameKind | None:
    stem, suffix = re.sub(r"[- ]", "_", path.stem.lower()), path.suffix.lower()
    if (suffix not in _SUFFIXES and path.name != "cameras.bin") or path.name.startswith("."):
        return None
    patterns = {
        NameKind.SPECIFIC: _SPECIFIC_STEM,
        NameKind.GENERIC: _GENERIC_STEM,
        NameKind.DISTORTION: _DISTORTION_STEM,
    }
    if kind := next((kind for kind, pattern in patterns.items() if pattern.fullmatch(stem)), None):
        return kind
    is_loose = _LOOSE_STEM.fullmatch(stem) and not _CAPTURE_STEM.fullmatch(path.stem)
    return NameKind.LOOSE if is_loose and suffix not in (".npy", ".npz") else None  # An array may be a capture.


def parse_camera_scope(path: Path) -> str | None:
    """Return "" for a directory's camera file, a capture's name for that capture's file, and None for other files."""
    suffix = path.suffix.lower()
    if classify_name(path):
        return ""
    if suffix not in _SUFFIXES or path.name.startswith("."):
        return None
    if match := _CAPTURE_STEM.fullmatch(path.stem):
        return next(filter(None, match.groups()))
    is_in_camera_directory = path.parent.name in _PER_CAPTURE_DIRECTORIES and suffix in (".json", ".txt", ".npy")
    return path.stem if suffix == ".pincam" or is_in_camera_directory else None


def list_camera_files(directory: Path) -> list[Path]:
    """Return the camera files that apply to captures in or below `directory`, without those of its parents."""
    directories = [directory, *(directory / name for name in CAMERA_DIRECTORIES)]
    paths = (path for parent in directories for path in parent.glob("*"))
    return sorted(path for path in paths if parse_camera_scope(path) is not None and not path.is_dir())
