"""A file object for h5py, which ignores a short write and may crash the process after a write that raises."""

import io
from typing import Any


class DeferredErrorFile(io.FileIO):
    """Completes short writes. Defers an `OSError` until `raise_deferred_error` or the end of the `with` block."""

    _error: OSError | None = None

    def write(self, data: Any) -> int:
        remaining = memoryview(data)
        try:
            while remaining:
                remaining = remaining[super().write(remaining) :]
        except OSError as error:
            self._error = error
        return len(data)

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self._error = error
            return 0

    def raise_deferred_error(self) -> None:
        if self._error:
            raise self._error

    def __exit__(self, *_: object) -> None:
        self.close()
        self.raise_deferred_error()
