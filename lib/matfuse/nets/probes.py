"""Linear and kernel heads on standardised features, with a novelty score. `training/probes.py` fits them."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, cast

import torch
from torch import Tensor, nn

from matfuse.nn.kernel import KernelExpansion
from matfuse.nn.novelty import NoveltyDetector

_MAX_DEVIATIONS = 10  # Bounds a feature that was constant in training.
_LOGIT_WEIGHT = 0.3  # Of the logit deficit, against the cosine distance.


class Head(NamedTuple):
    """Its logits are a weighted sum of the linear probes of `parts`, and of the kernel probes of `kernels`."""

    parts: Sequence[str]
    novelty_parts: Sequence[str]  # Its novelty is measured on these.
    kernels: Mapping[str, Sequence[str]] = {}  # Those of `parts` that each kernel reads, by its name in every head.
    rejects_low_logits: bool = False  # Whether `add_logit_deficits` applies to its novelty.

    @property
    def probes(self) -> list[str]:
        return [*self.parts, *self.kernels]


class ProbeNet(nn.Module):
    """Probes on the parts of a feature vector. Each head sums some; its linear probes are collapsed into one map.

    `widths` has the width of each part. `encoder` maps the network's keyword arguments to the parts; by default the
    arguments are the parts.

    Shapes: the arguments for B samples -> logits (B, heads, num_classes).
    """

    scales: Tensor
    mean: Tensor
    std: Tensor
    thresholds: Tensor
    typical_logits: Tensor  # (heads,): the mean of the highest logit, over held-out samples. 0 if it is not used.

    def __init__(
        self, widths: Mapping[str, int], heads: Sequence[Head], num_classes: int, encoder: nn.Module | None = None
    ) -> None:
        super().__init__()
        self.heads = heads
        self.encoder = encoder
        self.columns: dict[str, slice] = {}  # Of each part in the feature vector.
        scales: list[float] = []
        for part in sorted({part for head in heads for part in (*head.parts, *head.novelty_parts)}):
            self.columns[part] = slice(len(scales), len(scales) + widths[part])
            scales += [widths[part] ** -0.5] * widths[part]
        self.register_buffer("scales", torch.tensor(scales), persistent=False)
        self.register_buffer("mean", torch.zeros(len(scales)))
        self.register_buffer("std", torch.ones(len(scales)))
        self.register_buffer("thresholds", torch.ones(len(heads), 2))
        self.register_buffer("typical_logits", torch.zeros(len(heads)))
        self.linear = nn.Linear(len(scales), len(heads) * num_classes)
        self.kernel_parts = {name: parts for head in heads for name, parts in head.kernels.items()}
        self.kernels = nn.ModuleDict()
        for name, parts in self.kernel_parts.items():
            self.kernels[name] = KernelExpansion(sum(widths[part] for part in parts), len(heads) * num_classes)
        self.detector_parts = sorted({tuple(head.novelty_parts) for head in heads})
        self.detectors = nn.ModuleList(
            NoveltyDetector(sum(widths[part] for part in parts)) for parts in self.detector_parts
        )

    def forward(self, **inputs: Tensor) -> Tensor:
        return self.classify_features(self.standardize_features(self.forward_features(**inputs)))

    def predict_with_novelty(self, **inputs: Tensor) -> tuple[Tensor, Tensor]:
        """Return the logits, and each head's novelty (B, heads), which is above 1 for an unknown sample."""
        features = self.standardize_features(self.forward_features(**inputs))
        logits = self.classify_features(features)
        scores = add_logit_deficits(self.detect_novelty(features), logits, self.typical_logits)
        return logits, (scores / self.thresholds).amax(2)

    def forward_features(self, **inputs: Tensor) -> Tensor:
        """Return the concatenated parts (B, D)."""
        parts = inputs if self.encoder is None else self.encoder(**inputs)
        return torch.cat([parts[part] for part in self.columns], 1)

    def standardize_features(self, features: Tensor) -> Tensor:
        """Give each column zero mean, and each part a mean squared norm of 1."""
        return ((features - self.mean) / self.std).clamp(-_MAX_DEVIATIONS, _MAX_DEVIATIONS) * self.scales

    def select_parts(self, features: Tensor, parts: Sequence[str]) -> Tensor:
        return torch.cat([features[:, self.columns[part]] for part in parts], 1)

    def detect_novelty(self, features: Tensor) -> Tensor:
        """Return the distance and the outlier score (B, heads, 2) of standardised `features`."""
        scores = {
            parts: torch.stack(detector(self.select_parts(features, parts)), 1)
            for parts, detector in zip(self.detector_parts, self.detectors, strict=True)
        }
        return torch.stack([scores[tuple(head.novelty_parts)] for head in self.heads], 1)

    def compute_feature_gradients(self) -> Tensor:
        """Return (heads, num_classes, D): the gradient of the linear probes' logits in the unstandardised features."""
        return (self.linear.weight * self.scales / self.std).unflatten(0, (len(self.heads), -1))

    def get_kernel(self, name: str) -> KernelExpansion:
        return cast(KernelExpansion, self.kernels[name])

    def compute_probe_inputs(self, features: Tensor, probe: str) -> Tensor:
        """Return what `probe` is linear in: a part of the standardised `features`, or a kernel's similarities."""
        if probe in self.columns:
            return features[:, self.columns[probe]]
        return self.get_kernel(probe).compute_similarities(self.select_parts(features, self.kernel_parts[probe]))

    def classify_features(self, features: Tensor) -> Tensor:
        logits = self.linear(features)
        for name, parts in self.kernel_parts.items():
            logits = logits + self.kernels[name](self.select_parts(features, parts))
        return logits.unflatten(1, (len(self.heads), -1))


def add_logit_deficits(novelties: Tensor, logits: Tensor, typical_logits: Tensor) -> Tensor:
    """Raise each distance by how far the highest logit is below `typical_logits`, as a fraction of it.

    A material between two known ones is close to both, but has a low logit for each (Hendrycks et al., 2022). A high
    logit lowers no distance, since a linear probe extrapolates. A head whose typical logit is 0 keeps its distances.

    Shapes: novelties (B, heads, 2), logits (B, heads, classes), typical_logits (heads,) -> (B, heads, 2).
    """
    distances, outlier_scores = novelties.unbind(2)
    deficits = (1 - logits.amax(2) / typical_logits).clamp_min(0).where(typical_logits > 0, 0)
    return torch.stack([distances + _LOGIT_WEIGHT * deficits, outlier_scores], 2)
