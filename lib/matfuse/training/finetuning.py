"""Fine-tune the last stages of the backbone on the colour images."""

from functools import partial
from pathlib import Path
from typing import Self

import numpy as np
from torch import Tensor, nn

from matfuse.datasets.batches import Batch, BatchedInputs
from matfuse.datasets.model_dataset import ModelDataset
from matfuse.features.pretrained import FinetuneSettings
from matfuse.io.header import Metadata
from matfuse.io.store import Store
from matfuse.nets.timm_backbone import TimmBackbone
from matfuse.runtime import Runtime
from matfuse.structures.column import Columns
from matfuse.training.job import TrainingJob
from matfuse.training.leakage import VALIDATION_RUN
from matfuse.training.loop import train_network
from matfuse.transforms.augmentation import Generators
from matfuse.transforms.views import VIEW_COUNT, apply_views

_TRAINING_SPLITS = ("train",)


class FinetuningNet(nn.Module):
    """The backbone, with its last `stage_count` stages trainable, and a linear head that is discarded after training.

    Shapes: images (B, H, W, 3) uint8 -> logits (B, num_classes).
    """

    def __init__(self, backbone: TimmBackbone, stage_count: int, num_classes: int) -> None:
        super().__init__()
        self.backbone = backbone
        backbone.freeze_except_last_stages(stage_count)
        width = backbone.widths[-1]
        self.head = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, num_classes))

    def train(self, mode: bool = True) -> Self:
        """Keep batch norm in evaluation mode. Its running statistics would otherwise change in frozen stages too."""
        super().train(mode)
        for module in self.modules():
            if isinstance(module, nn.modules.batchnorm._BatchNorm):
                module.eval()
        return self

    def forward(self, images: Tensor) -> Tensor:
        return self.head(self.backbone(images)[-1].feature_map.mean((2, 3)))


def finetune_backbone(
    backbone: TimmBackbone,
    settings: FinetuneSettings,
    patches: Store,
    seed: int,
    runtime: Runtime,
    checkpoint_directory: Path,
) -> Metadata:
    """Train `backbone` in place. Return the metadata that excludes its training samples from validation scores."""
    dataset = ModelDataset(patches, ["color"], _prepare_images)
    build_network = partial(FinetuningNet, backbone, settings.stages, len(dataset.classes))
    job = TrainingJob("backbone", dataset, build_network, settings, seed, runtime, checkpoint_directory)
    samples = dataset.select_samples(*_TRAINING_SPLITS)
    train_network(job, VALIDATION_RUN, samples, settings.epochs, dataset.select_samples("val"))
    return {"finetuned_splits": _TRAINING_SPLITS}


@BatchedInputs
def _prepare_images(columns: Columns, rngs: Generators | None) -> Batch:
    images = columns["color"].stack_samples()
    if rngs is not None:
        images = apply_views(images, columns["color"].upload(np.array([rng.integers(VIEW_COUNT) for rng in rngs])))
    return {"images": images}
