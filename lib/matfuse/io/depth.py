"""Convert depth in any unit to metres."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from matfuse.errors import MatfuseError
from matfuse.structures.camera import Camera
from matfuse.structures.frame import DepthEncoding

MAX_DEPTH = 1000
"""Metres. A pixel at or past it is a hole: a rendered sky, or a far clipping plane."""

_MIN_MEDIAN = 0.02  # Metres.
_MIN_FLOAT_MEDIAN = 0.1  # Metres, by an inferred scale.
_MAX_INFERRED_MEDIAN = 100  # Metres, where no argument gives the scale.
_MIN_INTEGER_SCALE = 50  # Coarser steps than 2 cm show no relief.
_MIN_SENTINEL = 1e9  # Renderers write 1e10 or the largest float where a ray hits nothing.
_STANDARD_SCALES = {"integer": 1000, "float": 1}
_MEDIAN_SAMPLE_COUNT = 10_000


@dataclass(frozen=True)
class DepthUnits:
    """Units a metre. `scale` overrides the camera file, which overrides `trained_scales`, by DepthEncoding.kind."""

    scale: float | None = None
    trained_scales: Mapping[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.scale is not None and not 0 < self.scale < math.inf:
            raise MatfuseError(f"depth_scale must be a positive number of units a metre, got {self.scale}.")


def convert_depth(
    image: np.ndarray, units: DepthUnits, camera: Camera, name: object
) -> tuple[np.ndarray, DepthEncoding]:
    """Return a (H, W, C) depth image as (H, W) float32 metres with NaN in holes, and the encoding that it had."""
    values = extract_depth_values(image, name)
    valid = values[np.isfinite(values)]
    if image.dtype.kind == "f" and len(valid) and valid.min() < valid.max() >= MAX_DEPTH:
        valid = valid[valid < valid.max()]  # A far clipping plane may fill most of the frame.
    median = float(np.median(valid[:: len(valid) // _MEDIAN_SAMPLE_COUNT + 1])) if len(valid) else None
    encoding = _resolve_encoding(image.dtype.kind == "f", median, units, camera, name)
    depth = values / np.float32(encoding.scale)
    depth[depth >= MAX_DEPTH] = np.nan
    return depth, encoding


def extract_depth_values(image: np.ndarray, name: object) -> np.ndarray:
    """Return a (H, W, C) depth image as (H, W) float32 in its stored unit, with NaN in holes."""
    channel_count = image.shape[2]
    if image.itemsize == 1:
        raise MatfuseError(
            f"{name} has 8-bit values in {channel_count} channel{'s' * (channel_count > 1)}; expected 16-bit or "
            "floating-point depth. Export the raw depth, not its visualisation."
        )
    if not all(np.array_equal(image[..., 0], image[..., c], equal_nan=True) for c in range(1, min(3, channel_count))):
        raise MatfuseError(
            f"{name} has channels that differ, so none of them is known to be depth. Export depth alone."
        )
    with np.errstate(over="ignore"):
        values = image[..., 0].astype(np.float32)
    saturated = np.finfo(np.float16).max if image.dtype == np.float16 else np.iinfo(np.uint16).max
    values[~(values > 0) | (values == saturated) | (values >= _MIN_SENTINEL)] = np.nan
    return values


def _resolve_encoding(
    is_float: bool, median: float | None, units: DepthUnits, camera: Camera, name: object
) -> DepthEncoding:
    """Choose the one candidate scale that puts `median`, in stored units, at a plausible distance."""
    kind = "float" if is_float else "integer"
    if units.scale is not None:
        candidates, origin = [units.scale], "the given depth scale"
    elif camera.depth_scales:
        candidates, origin = list(camera.depth_scales), f"the depth scale in {camera.source}"
    elif kind in units.trained_scales:
        candidates, origin = [units.trained_scales[kind]], "the depth scale of the model's training data"
    else:
        candidates, origin = [_STANDARD_SCALES[kind]], f"the default depth scale for {kind}s"
    if median is None:
        return DepthEncoding(kind, candidates[0])
    if is_float and units.scale is None and median / min(set(candidates) - {1}, default=1) < _MIN_FLOAT_MEDIAN:
        candidates = [1]  # The floats have been converted to metres already.
    max_median = _MAX_INFERRED_MEDIAN if units.scale is None else MAX_DEPTH
    plausible = [
        scale
        for scale in candidates
        if _MIN_MEDIAN <= median / scale < max_median and (is_float or scale >= _MIN_INTEGER_SCALE)
    ]
    if len(plausible) == 1:
        return DepthEncoding(kind, plausible[0])
    readings = " or ".join(f"{median / scale:,.4g} m at {scale:g}" for scale in plausible or candidates[:1])
    raise MatfuseError(
        f"{name} has a median value of {median:g}. By {origin}, that is {readings} units a metre, which is "
        f"{'ambiguous' if plausible else 'implausible'}. Set --depth-scale or data.depth_scale to the units in one "
        "metre: 1000 for millimetres (RealSense's 0.001), or 1 for metres."
    )
