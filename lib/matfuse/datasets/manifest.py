"""List input files with their digests, so that DVC sees changes behind symbolic links and outside `data.path`."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from matfuse.datasets.tree import find_file_beside, list_parent_directories, list_tree, normalize_file_name
from matfuse.io.atomic import write_json
from matfuse.io.cameras.names import list_camera_files
from matfuse.io.digests import hash_file
from matfuse.io.labels.classes import CLASSES_FILE


class DigestCache:
    """Digests by a file's identity, size and times, so that an unchanged file is not read again."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._previous: dict[str, str] = {}
        self._current: dict[str, str] = {}
        with suppress(OSError, ValueError):
            self._previous = json.loads(path.read_bytes())

    def hash_file(self, path: Path) -> str:
        status = path.stat()
        key = f"{path.absolute()} {status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
        key = normalize_file_name(key)
        self._current[key] = self._previous.get(key) or hash_file(path)
        return self._current[key]

    def write_digests(self) -> None:
        if self._current != self._previous:
            write_json(self._path, self._current)


def build_data_manifest(root: Path, cache: DigestCache) -> dict[str, str]:
    """Return a digest or a kind for every entry that reading `root` can depend on, by its path relative to `root`."""
    tree = list_tree(root)
    manifest = {"/".join(tree.get_parts(path)): cache.hash_file(path) for path in tree.files}
    manifest |= {"/".join(tree.get_parts(path)): "directory" for path in tree.directories}
    manifest |= {"/".join(tree.get_parts(path)): "broken link" for path in tree.broken_links}
    for path in _list_outer_files(root):
        with suppress(OSError):  # Reading the data reports the file if a capture needs it.
            manifest[normalize_file_name(Path(os.path.relpath(path, root)).as_posix())] = cache.hash_file(path)
    return manifest


def _list_outer_files(root: Path) -> Iterator[Path]:
    for directory in list_parent_directories(root):
        yield from list_camera_files(directory)
    if classes_path := find_file_beside(root, CLASSES_FILE):
        yield classes_path
