"""Measure a model's accuracy with a degraded or missing modality."""

from collections.abc import Callable, Sequence

import numpy as np
from pydantic import NonNegativeInt

from matfuse.config import Settings
from matfuse.progress import track_progress
from matfuse.seeding import derive_seed
from matfuse.structures.frame import Frame
from matfuse.structures.sample import Sample
from matfuse.transforms import corruptions

# The names seed the corruptions' generators, so renaming a condition changes its result.
CONDITIONS: dict[str, corruptions.Corruption] = {
    "dark": corruptions.darken_color,
    "blur": corruptions.blur_color,
    "no colour": corruptions.remove_color,
    "depth noise": corruptions.add_depth_noise,
    "no depth": corruptions.remove_depth,
}


class EvaluateSettings(Settings):
    stress_samples: NonNegativeInt = 64


def evaluate_robustness(
    predict_labels: Callable[[Sequence[Frame]], list[str | None]], samples: Sequence[Sample], patches: Sequence[Frame]
) -> dict[str, float]:
    """Return the accuracy under each of CONDITIONS. A patch without a prediction counts as incorrect."""
    accuracies = {}
    for condition, corrupt_patch in track_progress(CONDITIONS.items(), "robustness"):
        rngs = [np.random.default_rng(derive_seed(condition, sample.id)) for sample in samples]
        labels = predict_labels(list(map(corrupt_patch, patches, rngs)))
        is_correct = [label == sample.label for label, sample in zip(labels, samples, strict=True)]
        accuracies[condition] = float(np.mean(is_correct))
    return accuracies
