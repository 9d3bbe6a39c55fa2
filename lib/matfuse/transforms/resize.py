"""Resize tensors by matrix products, which are faster than `interpolate` on small images, and exact in ONNX."""

from functools import cache

import torch
from torch import Tensor
from torch.nn.functional import interpolate


def resize_to_square(x: Tensor, size: int, mode: str, antialias: bool) -> Tensor:
    """(..., H, W) -> (..., size, size), as `torch.nn.functional.interpolate` does."""
    vertical, horizontal = (_make_resize_matrix(side, size, mode, antialias, x.device) for side in x.shape[-2:])
    return vertical @ x @ horizontal.T


@cache
@torch.inference_mode(False)  # The cached matrix must be usable in training too.
def _make_resize_matrix(input_size: int, output_size: int, mode: str, antialias: bool, device: torch.device) -> Tensor:
    """(output_size, input_size): resizing along one axis."""
    identity = torch.eye(input_size)[None, None]
    return interpolate(identity, (output_size, input_size), mode=mode, antialias=antialias)[0, 0].to(device)
