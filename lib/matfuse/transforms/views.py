"""The eight symmetries of a square image: quarter rotations, with and without a flip."""

from functools import cache

import torch
from torch import Tensor

VIEW_COUNT = 8


def apply_views(images: Tensor, view_indices: Tensor) -> Tensor:
    """Transform each of `images` (B, P, P, C) by its entry in `view_indices` (B,), on the same device.

    A view flips horizontally if its index is odd, then rotates by `index // 2` right angles. 0 is the identity.
    """
    image_count, size = images.shape[:2]
    first_pixels = torch.arange(image_count, device=images.device)[:, None] * size**2
    pixels = first_pixels + _make_pixel_permutations(size, images.device)[view_indices]
    return images.flatten(0, 2).index_select(0, pixels.flatten()).view(images.shape)


def expand_views(images: Tensor, view_count: int) -> Tensor:
    """(B, P, P, C) -> (B * view_count, P, P, C): the first `view_count` views of each image in turn."""
    view_indices = torch.arange(view_count, device=images.device).repeat(len(images))
    return apply_views(images.repeat_interleave(view_count, 0), view_indices)


@cache
@torch.inference_mode(False)  # The cached tensor must be usable in training too.
def _make_pixel_permutations(size: int, device: torch.device) -> Tensor:
    """(VIEW_COUNT, size^2): the source of each pixel of each view, in row-major order."""
    pixels = torch.arange(size**2, device=device).view(size, size)
    views = [(pixels.fliplr() if index % 2 else pixels).rot90(index // 2) for index in range(VIEW_COUNT)]
    return torch.stack(views).flatten(1)
