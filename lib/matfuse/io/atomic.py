"""Atomic writes: a reader sees the complete output or none of it."""

import glob
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from matfuse.errors import MatfuseError


@contextmanager
def open_atomic_path(path: Path) -> Iterator[Path]:
    """Yield a temporary path for a file or a directory. Rename it to `path` on success; delete it on an exception."""
    temporary_path = path.with_name(f".partial.{os.getpid()}.{path.name}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        for stale_path in path.parent.glob(f".partial.*.{glob.escape(path.name)}"):  # Of a killed or concurrent run.
            _remove_path(stale_path)
        yield temporary_path
        if temporary_path.is_dir():
            _remove_path(path)
        else:
            with temporary_path.open("r+b") as file:
                os.fsync(file.fileno())
        temporary_path.replace(path)
    except OSError as error:
        raise MatfuseError(f"{path} cannot be written: {os.strerror(error.errno) if error.errno else error}.") from None
    finally:
        _remove_path(temporary_path)


def _remove_path(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    elif path.exists():
        path.unlink()


def write_bytes(path: Path, content: bytes) -> None:
    with open_atomic_path(path) as temporary_path:
        temporary_path.write_bytes(content)


def write_json(path: Path, value: Any) -> None:
    write_bytes(path, f"{json.dumps(value, indent=2, ensure_ascii=False)}\n".encode())
