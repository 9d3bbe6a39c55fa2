"""Progress bars, shown only by the main process of rank 0, and only on a terminal."""

import multiprocessing
import os
import sys
from collections.abc import Iterable


def track_progress[T](items: Iterable[T], description: str, total: int | None = None) -> Iterable[T]:
    if not sys.stderr.isatty() or os.environ.get("RANK", "0") != "0" or multiprocessing.parent_process():
        return items
    from rich.console import Console
    from rich.progress import track

    # Without auto-refresh there is no background thread, which would be unsafe across a fork.
    return track(items, description, total, auto_refresh=False, console=Console(stderr=True), transient=True)
