"""The specification of a model, which training and inference share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import nn

from matfuse.datasets.batches import bind_settings
from matfuse.datasets.model_dataset import ModelDataset
from matfuse.io.header import Metadata
from matfuse.io.store import Store
from matfuse.io.weights import StateDict
from matfuse.models.fields import Modality, collect_modalities
from matfuse.models.settings import FitSettings
from matfuse.structures.sample import Record

InputWidths = dict[str, int]
"""The size of the last dimension of each network input."""


@dataclass(frozen=True)
class Model:
    """A model's settings class, and the functions that connect its network to the stores.

    Attributes:
        fields: `(settings)` -> the names of the store fields that the model reads, from `FIELD_SPECS`.
        inputs: `(settings, record, rng)` -> the network's keyword arguments for one sample. `rng` is a generator for
            augmentation in training, and None otherwise. A `BatchedInputs` prepares a whole batch on the device.
        build: `(settings, input_widths, num_classes)` -> a network with logits (B, classes) or (B, heads, classes).
        heads: The modalities that each head reads, in the order of the logits. The first is the main head, and the
            others are fallbacks for a missing modality. The default is one head with the modalities of `fields`.
        ridge_variant: The model that `solver: ridge` selects in place of this one. Its network is a `ProbeNet`.
        encoder: In a ridge variant, a model that is first trained by SGD. Its network becomes the `network` attribute
            of `ProbeNet.encoder`.
    """

    settings: type[FitSettings]
    fields: Callable[[Any], Sequence[str]]
    inputs: Callable[[Any, Record, np.random.Generator | None], Record]
    build: Callable[[Any, InputWidths, int], nn.Module]
    heads: tuple[Modality, ...] = ()
    ridge_variant: "Model | None" = None
    encoder: "Model | None" = None

    def select_variant(self, settings: FitSettings) -> "Model":
        return self.ridge_variant if self.ridge_variant and settings.is_closed_form else self

    def resolve_heads(self, settings: FitSettings, metadata: Metadata) -> tuple[Modality, ...]:
        """Return the modalities of each head. With `project.node_inputs: color`, the field `x` adds colour."""
        fields = self.fields(settings)
        main_head, *fallback_heads = self.heads or [collect_modalities(fields)]
        if "x" in fields and metadata["cloud"]["node_inputs"] == "color":
            main_head |= Modality.COLOR
        return (main_head, *fallback_heads)

    def create_dataset(self, settings: FitSettings, store: Store) -> ModelDataset:
        return ModelDataset(store, self.fields(settings), bind_settings(self.inputs, settings))

    def load_network(self, description: Metadata, state: StateDict) -> nn.Module:
        """Build the network of a model file's `model` metadata, load `state`, and set evaluation mode."""
        settings = self.settings.model_validate(description["settings"])
        with torch.random.fork_rng(devices=[]):  # Weight initialisation must not advance the caller's generator.
            network = self.select_variant(settings).build(settings, description["widths"], len(description["classes"]))
        network.load_state_dict(state)
        return network.eval()
