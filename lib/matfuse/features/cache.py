"""A disk cache of each image's backbone features, shared by the stages and kept between their runs.

An entry is a file named by the hash of the image and of all else that determines its features. It holds a checksum
and then the record as safetensors, so an incomplete or damaged entry is a miss.
"""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import zip_longest
from pathlib import Path

import numpy as np
import safetensors.numpy

from matfuse.runtime import Runtime
from matfuse.runtime.pools import MapTasks, open_thread_pool
from matfuse.structures.sample import Record

EncodeBatch = Callable[[Sequence[np.ndarray]], list[Record]]

_BATCH_SIZES = {"cpu": 1, "cuda": 16}  # A CPU runs one image on each core.
_CHECKSUM_SIZE = hashlib.sha256().digest_size


class FeatureCache:
    """`fingerprint` identifies the weights, the code and the environment. At most `byte_limit` bytes are written.

    With a `byte_limit` of 0, nothing is read either.
    """

    def __init__(
        self, directory: Path, fingerprint: str, byte_limit: int, batch_size: int, map_batches: MapTasks = map
    ) -> None:
        self._directory = directory
        self._fingerprint = fingerprint
        self._is_enabled = byte_limit > 0
        self._remaining_bytes = byte_limit
        self._batch_size = batch_size
        self._map_batches = map_batches

    def encode_images(self, images: Iterable[np.ndarray], options: object, encode_batch: EncodeBatch) -> list[Record]:
        """Return each image's record. `repr(options)` must determine the function `encode_batch`."""
        keyed_images = [(self._compute_key(image, options), image) for image in images]
        records = {key: record for key, _ in keyed_images if (record := self._read_entry(key)) is not None}
        missing_images = {key: image for key, image in keyed_images if key not in records}
        encode_batches = partial(self._map_batches, encode_batch)
        for key, record in _encode_in_fixed_slots(missing_images, self._batch_size, encode_batches):
            self._write_entry(key, record)
            records[key] = record
        return [records[key] for key, _ in keyed_images]

    def _compute_key(self, image: np.ndarray, options: object) -> str:
        description = repr((self._fingerprint, self._batch_size, options, image.shape, image.dtype))
        return hashlib.sha256(description.encode() + image.tobytes()).hexdigest()

    def _read_entry(self, key: str) -> Record | None:
        if not self._is_enabled:
            return None
        path = self._directory / key
        try:
            content = path.read_bytes()
            path.touch()  # Eviction is by modification time.
        except FileNotFoundError:
            return None
        checksum, payload = content[:_CHECKSUM_SIZE], content[_CHECKSUM_SIZE:]
        return safetensors.numpy.load(payload) if checksum == hashlib.sha256(payload).digest() else None

    def _write_entry(self, key: str, record: Record) -> None:
        payload = safetensors.numpy.save({field: np.ascontiguousarray(values) for field, values in record.items()})
        self._remaining_bytes -= _CHECKSUM_SIZE + len(payload)
        if self._remaining_bytes >= 0:
            self._directory.mkdir(parents=True, exist_ok=True)
            (self._directory / key).write_bytes(hashlib.sha256(payload).digest() + payload)


@contextmanager
def open_feature_cache(directory: Path, fingerprint: str, runtime: Runtime) -> Iterator[FeatureCache]:
    """Yield the cache. On exit, evict the least recently used entries beyond `runtime.cache_byte_limit`.

    Evicting any earlier would discard, for a dataset that exceeds the limit, each entry just before it is needed.
    """
    byte_limit = runtime.cache_byte_limit
    try:
        with open_thread_pool(runtime.device) as map_batches:
            batch_size = _BATCH_SIZES[runtime.device.type]
            yield FeatureCache(directory, fingerprint, byte_limit // runtime.world_size, batch_size, map_batches)
    finally:
        if byte_limit:
            _evict_entries(directory, byte_limit)


def _encode_in_fixed_slots(
    images: dict[str, np.ndarray], batch_size: int, encode_batches: Callable[..., Iterator[list[Record]]]
) -> Iterator[tuple[str, Record]]:
    """Yield each key with its image's record, whose bytes do not depend on the other images.

    The rounding of a matrix product varies with its size and with a row's index. So every batch is padded to
    `batch_size`, and the key determines the image's index in its batch.
    """
    slots: list[list[str]] = [[] for _ in range(batch_size)]
    for key in images:
        slots[int(key, 16) % batch_size].append(key)
    key_batches = list(zip_longest(*slots))
    batches = [[images[key or next(filter(None, keys))] for key in keys] for keys in key_batches]
    for keys, records in zip(key_batches, encode_batches(batches), strict=True):
        yield from ((key, record) for key, record in zip(keys, records, strict=True) if key)


def _evict_entries(directory: Path, byte_limit: int) -> None:
    statuses = {}
    for path in directory.glob("*"):
        with suppress(FileNotFoundError):  # Another process may be evicting too.
            statuses[path] = path.stat()
    byte_count = 0
    for path in sorted(statuses, key=lambda path: statuses[path].st_mtime_ns, reverse=True):
        byte_count += statuses[path].st_size
        if byte_count > byte_limit:
            path.unlink(missing_ok=True)
