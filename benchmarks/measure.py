"""Measurement of time and peak memory, and the Markdown table that reports them."""

import ctypes
import re
import statistics
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import torch

from matfuse.ops.dispatch import Backend, use_backend
from matfuse.ops.products import multiply_transposed

Workload = Callable[[], object]
HAS_REFERENCE = bool(find_spec("torch_cluster") and find_spec("torch_scatter"))
_COLUMNS = ("case", "back end", "ms", "baseline", "baseline ms", "speed-up", "MB", "baseline MB", "time / floor")
TABLE_HEADER = f"| {' | '.join(_COLUMNS)} |\n|{' --- |' * len(_COLUMNS)}"
_ROUND_COUNT = 3
_ROUND_SECONDS = {"cpu": 0.4, "cuda": 0.1}


def list_backends(device: torch.device) -> list[Backend]:
    """Return the back ends whose graph operators are measured on `device`."""
    return ["triton", "tensor"] if device.type == "cuda" else ["fused"]


def measure_seconds(workloads: Sequence[Workload], device: torch.device) -> list[float]:
    """Return each workload's median time after a warm-up. They are interleaved, so that load affects them alike."""
    timings: list[list[float]] = [[] for _ in workloads]
    for workload in workloads:
        _time_once(workload, device)
    for _ in range(_ROUND_COUNT):
        for workload, seconds in zip(workloads, timings, strict=True):
            deadline = time.perf_counter() + _ROUND_SECONDS[device.type]
            seconds.append(_time_once(workload, device))
            while time.perf_counter() < deadline:
                seconds.append(_time_once(workload, device))
    return [statistics.median(seconds) for seconds in timings]


def measure_megabytes(workload: Workload, device: torch.device) -> float:
    """Return the peak memory above the initial usage. On a CPU it is resident memory, which includes Numba's arrays."""
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats()
        initial_bytes = torch.cuda.memory_allocated()
        workload()
        return (torch.cuda.max_memory_allocated() - initial_bytes) / 1e6
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # Resets VmHWM.
    initial_bytes = _read_status_bytes("VmRSS")
    workload()
    return (_read_status_bytes("VmHWM") - initial_bytes) / 1e6


@cache
def measure_peak_flops(device: torch.device) -> float:
    """Return the rate of the fastest available float32 matrix product."""
    matrix = torch.randn(2048, 2048, device=device)
    products = (lambda: matrix @ matrix.T, lambda: multiply_transposed(matrix, matrix))
    return 2 * len(matrix) ** 3 / min(measure_seconds(products, device))


def print_comparison(
    case: str,
    workload: Workload,
    baselines: Mapping[str, Workload],
    device: torch.device,
    *,
    backends: Sequence[Backend] = ("fused",),
    measures_memory: bool = False,
    flop_count: float = 0,
) -> None:
    """Print a row for `workload` on each back end, against the fastest baseline.

    The floor is the time of `flop_count` operations at `measure_peak_flops`.
    """
    workloads: dict[str, Workload] = {backend: use_backend(backend)(workload) for backend in backends}
    workloads |= {name: _allow_nondeterminism()(baseline) for name, baseline in baselines.items()}
    seconds = dict(zip(workloads, measure_seconds(list(workloads.values()), device), strict=True))
    fastest = min(baselines, key=seconds.__getitem__)
    megabytes = {
        name: f"{measure_megabytes(workloads[name], device):.0f}" if measures_memory else ""
        for name in (*backends, fastest)
    }
    for backend in backends:
        print_row(
            case,
            backend,
            format_milliseconds(seconds[backend]),
            fastest,
            format_milliseconds(seconds[fastest]),
            f"{seconds[fastest] / seconds[backend]:.1f}x",
            megabytes[backend],
            megabytes[fastest],
            f"{seconds[backend] * measure_peak_flops(device) / flop_count:.1f}x" if flop_count else "",
        )


def print_row(*cells: str) -> None:
    """Print a row under `TABLE_HEADER`. Missing trailing cells are blank."""
    print(f"| {' | '.join(cells)} |{' |' * (len(_COLUMNS) - len(cells))}", flush=True)


def format_milliseconds(seconds: float) -> str:
    return f"{1000 * seconds:.0f}" if seconds >= 0.1 else f"{1000 * seconds:.3g}"


@contextmanager
def _allow_nondeterminism() -> Iterator[None]:
    """Leave PyTorch's deterministic mode, whose cost the users of a baseline would not pay."""
    mode = torch.get_deterministic_debug_mode()
    torch.set_deterministic_debug_mode("default")
    try:
        yield
    finally:
        torch.set_deterministic_debug_mode(mode)


def _time_once(workload: Workload, device: torch.device) -> float:
    start = time.perf_counter()
    workload()
    if device.type == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter() - start


def _read_status_bytes(key: str) -> int:
    return 1024 * int(re.findall(rf"{key}:\s*(\d+)", Path("/proc/self/status").read_text())[0])
