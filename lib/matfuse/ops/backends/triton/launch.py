"""Kernel launches with this back end's options."""

from typing import Any

import torch
from torch import Tensor


def launch_kernel(
    kernel: Any, grid: tuple[int, ...], x: Tensor, *args: Any, enable_fp_fusion: bool = True, **kwargs: Any
) -> None:
    """Run `kernel(x, ...)` on the GPU of `x`. Triton would use the current GPU, and its version's default fusion."""
    with torch.cuda.device_of(x):
        kernel[grid](x, *args, enable_fp_fusion=enable_fp_fusion, **kwargs)
