"""The data, network and settings that all training runs of one model share."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from torch import nn

from matfuse.datasets.model_dataset import ModelDataset
from matfuse.models.settings import TrainingSettings
from matfuse.runtime import Runtime


@dataclass(frozen=True)
class TrainingJob:
    """The network's logits are (B, classes), or (B, heads, classes) with the main head first."""

    name: str
    dataset: ModelDataset
    build_network: Callable[[], nn.Module]
    settings: TrainingSettings
    seed: int
    runtime: Runtime
    checkpoint_directory: Path
