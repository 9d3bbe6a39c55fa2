"""Resolve the `runtime` settings to a device and a precision."""

from typing import Literal

import torch
from pydantic import PositiveInt

from matfuse.config import Settings
from matfuse.errors import MatfuseError
from matfuse.ops.dispatch import Backend
from matfuse.runtime.context import Runtime


class RuntimeSettings(Settings):
    device: Literal["auto", "cpu", "cuda"] = "auto"
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    ops: Backend = "fused"
    threads: PositiveInt | None = None
    processes: PositiveInt = 1


def resolve_runtime(settings: RuntimeSettings) -> Runtime:
    """Select the device and the precision. This changes no global state."""
    if settings.device == "cuda" and not torch.cuda.is_available():
        raise MatfuseError("device is 'cuda', but PyTorch detects no GPU. Set device to 'cpu' or 'auto'.")
    device = torch.device("cuda" if settings.device != "cpu" and torch.cuda.is_available() else "cpu")
    use_bfloat16 = settings.precision == "bfloat16" or (settings.precision == "auto" and _has_native_bfloat16(device))
    return Runtime(device, torch.bfloat16 if use_bfloat16 else torch.float32)


def _has_native_bfloat16(device: torch.device) -> bool:
    """Emulation does not count, since it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu.get_capabilities().get("avx512_bf16", False)
