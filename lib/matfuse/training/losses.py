"""The loss, its class weights, and accuracy. Logits are (samples, heads, classes)."""

from collections import Counter
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from matfuse.structures.sample import Sample


def compute_losses(logits: Tensor, labels: Tensor, label_smoothing: float) -> Tensor:
    """Return cross-entropies (samples, heads).

    The targets are one-hot, since class indices use NLLLoss, which is not deterministic on CUDA.
    """
    is_target = labels[:, None, None] == torch.arange(logits.shape[2], device=logits.device)
    targets = is_target.float().expand_as(logits)
    return cross_entropy(logits.mT, targets.mT, reduction="none", label_smoothing=label_smoothing)


def compute_sample_weights(samples: Sequence[Sample]) -> Tensor:
    """Return inverse class frequencies with mean 1, so that every class has the same total weight."""
    class_sizes = Counter(sample.label for sample in samples)
    return torch.tensor([len(samples) / len(class_sizes) / class_sizes[sample.label] for sample in samples])


def count_correct(logits: Tensor, labels: Tensor) -> Tensor:
    """Count the samples that the main head classifies correctly."""
    return (logits[:, 0].argmax(1) == labels).sum()
