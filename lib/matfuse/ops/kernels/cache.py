"""Numba's on-disk cache, keyed by the source of this whole package.

By default Numba keys a function by the path and content of its own file. It would recompile in every checkout and
experiment, and would miss an edit to a subroutine in another file. The target CPU and its features are part of
Numba's own key, so machines may share a cache directory.
"""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numba
from numba.core import caching

_SOURCE_PATHS = sorted(Path(__file__).parent.glob("*.py"))
_SOURCE_HASH = hashlib.sha256(b"".join(path.read_bytes() for path in _SOURCE_PATHS)).hexdigest()


class _SourceHashMixin:
    @classmethod
    def get_suitable_cache_subpath(cls, py_file: str) -> str:
        return f"matfuse-{_SOURCE_HASH[:16]}"

    def get_source_stamp(self) -> str:
        return _SOURCE_HASH


class UserProvidedLocator(_SourceHashMixin, caching.UserProvidedCacheLocator):
    """`NUMBA_CACHE_DIR`, if it is set."""


class UserWideLocator(_SourceHashMixin, caching.UserWideCacheLocator):
    """The user's cache directory."""


class InTreeLocator(_SourceHashMixin, caching.InTreeCacheLocator):
    """This package's `__pycache__`."""


_LOCATORS = (UserProvidedLocator, UserWideLocator, InTreeLocator)


@contextmanager
def use_source_hash_locators() -> Iterator[None]:
    """Cache the functions that are decorated in this block in the first writable directory of `_LOCATORS`."""
    config: Any = numba.config
    host_locators = config.CACHE_LOCATOR_CLASSES
    config.CACHE_LOCATOR_CLASSES = ",".join(f"{__name__}.{locator.__name__}" for locator in _LOCATORS)
    try:
        yield
    finally:
        config.CACHE_LOCATOR_CLASSES = host_locators
