"""Describe the relief of many patches at once, with tensor operations and without a backbone."""

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, pad

LOCAL_CHANNEL_COUNT = 8
"""The first channels, which depend only on a cell's own pixels."""

_CELL_COUNT = 12  # Along each side.
_OCTAVE_COUNT = 4
_MAX_SLANT, _MAX_RELIEF_SLOPE = 6, 3  # Pixel widths per pixel. A steeper slope is a discontinuity between objects.
_REFERENCE_PIXEL_WIDTH = 0.004  # Metres.


def compute_relief_descriptors(depth: Tensor, focal_lengths: Tensor) -> Tensor:
    """Return (B, 29, 12, 12) for `depth` (B, 100, 100), in metres with NaN in holes, and `focal_lengths` (B,).

    The channels are the log energy of the slope and of the curvature in each of four octaves, then five measures of
    shape in each octave, then the log of a pixel's width. A patch without depth gets finite values.
    """
    inverse = 1 / depth[:, None, 1:-1, 1:-1]
    inverse_pixel_width = inverse.nanmean((2, 3), keepdim=True) * focal_lengths.view(-1, 1, 1, 1)
    height = inverse * (focal_lengths.view(-1, 1, 1, 1) ** 2 / inverse_pixel_width)
    slopes = _remove_slant(torch.cat(_compute_differences(height), 1) / 2)
    hole_fractions = _pool_cells(slopes.isnan().float().mean(1, keepdim=True))
    slopes = slopes.nan_to_num()
    energies, shapes = [], []
    for _ in range(_OCTAVE_COUNT):
        moments = _fill_holes(_pool_cells(_compute_moments(slopes)), hole_fractions)
        energies.append((moments[:, :2] + 1e-5).log())
        shapes.append(_describe_shape(avg_pool2d(moments, 5, 1, 2, count_include_pad=False)))
        slopes = avg_pool2d(slopes, 4, 2, 1, count_include_pad=False)
    log_pixel_width = -(inverse_pixel_width * _REFERENCE_PIXEL_WIDTH).log().expand_as(hole_fractions)
    return torch.cat([*energies, *shapes, log_pixel_width], 1).nan_to_num(0, 0, 0)


def _compute_differences(x: Tensor) -> tuple[Tensor, Tensor]:
    """The central differences along x and y, without the border pixels."""
    return x[..., 1:-1, 2:] - x[..., 1:-1, :-2], x[..., 2:, 1:-1] - x[..., :-2, 1:-1]


def _remove_slant(slopes: Tensor) -> Tensor:
    """Subtract the mean slope, and set discontinuities to NaN. The inverse depth of a plane has a constant slope."""
    slopes = slopes.where(slopes.abs() < _MAX_SLANT, torch.nan)
    slopes = slopes - slopes.nanmean((2, 3), keepdim=True)
    return slopes.where(slopes.abs() < _MAX_RELIEF_SLOPE, torch.nan)


def _compute_moments(slopes: Tensor) -> Tensor:
    """Return the per-pixel terms whose local means `_describe_shape` reads."""
    dx, dy = slopes.unbind(1)
    (dxx, _), (dxy, dyy) = (pair.unbind(1) for pair in _compute_differences(pad(slopes, (1, 1, 1, 1), "replicate")))
    dx2, dy2, laplacian = dx * dx, dy * dy, dxx + dyy
    energy, curvature_energy = dx2 + dy2 + 1e-9, laplacian * laplacian
    cos2, sin2 = dx2 - dy2, 2 * dx * dy
    cos4, sin4 = (cos2 * cos2 - sin2 * sin2) / energy, 2 * cos2 * sin2 / energy
    third_moment, determinant = curvature_energy * laplacian, dxx * dyy - dxy * dxy
    return torch.stack([energy, curvature_energy, third_moment, determinant, energy.sqrt(), cos2, sin2, cos4, sin4], 1)


def _describe_shape(moments: Tensor) -> Tensor:
    """Skewness (bumps or pits), blobness, sparsity, and the coherence along one axis and along two orthogonal axes."""
    energy, curvature_energy, third_moment, determinant, magnitude, cos2, sin2, cos4, sin4 = moments.unbind(1)
    curvature_energy = curvature_energy + 1e-6
    skewness = (third_moment / curvature_energy**1.5).tanh()
    ratios = [magnitude**2 / energy, cos2.hypot(sin2) / energy, cos4.hypot(sin4) / energy]
    return torch.stack([skewness, determinant / curvature_energy, *ratios], 1)


def _pool_cells(x: Tensor) -> Tensor:
    return avg_pool2d(x, x.shape[-1] // _CELL_COUNT)


def _fill_holes(moments: Tensor, hole_fractions: Tensor) -> Tensor:
    """Give the holes, which contributed 0 to each cell's `moments`, the mean of the patch's valid pixels."""
    valid_fraction = (1 - hole_fractions.mean((2, 3), keepdim=True)).clamp_min(1e-3)
    return moments + hole_fractions * moments.mean((2, 3), keepdim=True) / valid_fraction
