"""Checkpoint directories, from which a stage resumes only if its settings, code and inputs are unchanged."""

import hashlib
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from matfuse.errors import MatfuseError
from matfuse.runtime.context import Runtime


def compute_fingerprint(settings: object, code_directories: Sequence[Path], input_paths: Sequence[Path]) -> str:
    """Hash `settings`, the Python sources in `code_directories`, and the size and mtime of `input_paths`."""
    digest = hashlib.sha256(repr(settings).encode())
    for source in sorted(source for directory in code_directories for source in directory.rglob("*.py")):
        digest.update(source.read_bytes())
    for path in input_paths:
        status = path.stat()
        digest.update(repr((status.st_size, status.st_mtime_ns)).encode())
    return digest.hexdigest()[:16]


@contextmanager
def open_checkpoint_directory(stage_directory: Path, fingerprint: str, runtime: Runtime) -> Iterator[Path]:
    """Lock `stage_directory` and yield its subdirectory `fingerprint`.

    Checkpoints with another fingerprint are deleted on entry, and the whole directory on success.
    """
    lock = FileLock(stage_directory.with_name(f"{stage_directory.name}.lock"))
    directory = stage_directory / runtime.all_gather(fingerprint)[0]
    if runtime.rank == 0:
        try:
            lock.acquire(blocking=False)
        except Timeout:
            raise MatfuseError(
                f"The stage {stage_directory.name} is still running in another process, which holds "
                f"{lock.lock_file}. Wait for that process, or stop it."
            ) from None
        if not directory.exists():
            shutil.rmtree(stage_directory, ignore_errors=True)
            directory.mkdir(parents=True)
    try:
        runtime.synchronize_ranks()
        yield directory
        runtime.synchronize_ranks()
        if runtime.rank == 0:
            shutil.rmtree(stage_directory)
    finally:
        lock.release()
