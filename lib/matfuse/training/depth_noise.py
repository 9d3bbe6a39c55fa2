"""The limit of depth noise, above which `fusion` ignores a patch's depth."""

import numpy as np

from matfuse.io.store import Store
from matfuse.training.novelty import select_evenly
from matfuse.transforms.depth_noise import estimate_depth_noise
from matfuse.transforms.patches import record_to_frame

_MAX_SAMPLE_COUNT = 2048
_QUANTILE = 0.99
_MARGIN = 1.1
_MIN_LIMIT = 0.02  # Pixel widths. Noise-free training data must not exclude every rounded depth map.


def compute_max_depth_noise(patches: Store) -> float:
    """Return a limit, in pixel widths, just above the noise of nearly all training and validation patches."""
    samples = [sample for sample in patches.samples if sample.split != "test"]
    frames = (record_to_frame(patches.read(samples[index])) for index in select_evenly(len(samples), _MAX_SAMPLE_COUNT))
    noise = np.quantile(list(map(estimate_depth_noise, frames)), _QUANTILE, method="higher")
    return round(max(_MARGIN * float(noise), _MIN_LIMIT), 4)
