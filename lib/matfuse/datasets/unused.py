"""Report the image files that no capture uses."""

import re
from collections import defaultdict
from collections.abc import Container, Mapping
from pathlib import Path

from matfuse.datasets.diagnostics import Diagnostics
from matfuse.datasets.names import ImageName
from matfuse.io.cameras.names import CAMERA_DIRECTORIES

UNSUPPORTED_SUFFIXES = (
    ".arw", ".avif", ".cr2", ".cr3", ".dng", ".gif", ".hdr", ".heic", ".heif", ".jfif", ".jp2", ".jpe", ".jxl", ".mat",
    ".nef", ".pam", ".pbm", ".raw", ".tga", ".yuv",
)  # fmt: skip
_AUXILIARY_DIRECTORY = re.compile(
    r"(mask|seg|instance|normal|conf|infra|vis|preview|thumb|pose|annot|calib).*|ir", re.IGNORECASE
)


def report_unused_images(names: Mapping[Path, ImageName], keys: set[tuple[str, ...]], diagnostics: Diagnostics) -> None:
    """A file that may be a capture is a problem. One that accompanies the captures, such as a mask, is a note.

    `keys` are the captures' directories and case-folded names.
    """
    capture_directories = {key[:-1] for key in keys}
    roles_by_variant = defaultdict(set)
    for name in names.values():
        roles_by_variant[name[:3]].add(name.role)
    paths_by_cause: dict[tuple[Path, bool], list[Path]] = defaultdict(list)
    for path, name in names.items():
        is_pair = bool(name.qualifier) and {"color", "depth"} <= roles_by_variant[name[:3]]
        paths_by_cause[path.parent, not is_pair and _is_companion(name, keys, capture_directories)].append(path)
    for (directory, is_note), paths in paths_by_cause.items():
        subject = f"{directory} has {len(paths)} image file{'s' * (len(paths) > 1)}, such as {paths[0].name},"
        if is_note:
            diagnostics.notes.append(f"{subject} that no capture uses.")
        elif paths[0].suffix.lower() in UNSUPPORTED_SUFFIXES:
            diagnostics.problems.append(f"{subject} in a format that cannot be read. Convert to PNG, JPEG or TIFF.")
        else:
            diagnostics.problems.append(f"{subject} not named <name>_color or <name>_depth. Rename or move them.")


def _is_companion(
    image: ImageName, keys: Container[tuple[str, ...]], capture_directories: Container[tuple[str, ...]]
) -> bool:
    directories, name, _, role = image
    if directories not in capture_directories:
        is_auxiliary = (
            directories and directories[:-1] in capture_directories and _AUXILIARY_DIRECTORY.fullmatch(directories[-1])
        )
        return not directories or bool(is_auxiliary) or directories[0] in CAMERA_DIRECTORIES
    prefixes = [name[: match.start()] for match in re.finditer(r"[-_. ](?=\D*$)|$", name)]  # 10 of 10_mask.
    return any((*directories, prefix.casefold()) in keys for prefix in prefixes) or not (role or re.search(r"\d", name))
