"""`texture`: a classifier on the backbone's statistics of the colour image."""

from dataclasses import replace
from typing import Annotated

from pydantic import AfterValidator, NonNegativeFloat

from matfuse.config import Fraction
from matfuse.datasets.batches import Batch, BatchedInputs
from matfuse.models.definition import InputWidths, Model
from matfuse.models.fields import Modality
from matfuse.models.settings import SolverSettings
from matfuse.models.statistics import StageWeights, flatten_statistics, map_stage_weights
from matfuse.nets.probes import Head, ProbeNet
from matfuse.nets.texture import TextureNet
from matfuse.structures.column import Columns
from matfuse.transforms.augmentation import Generators

_SGD_KEYS = ("dropout", "epochs", "learning_rate", "schedule", "weight_decay", "label_smoothing")


def _check_any_nonzero(weights: StageWeights) -> StageWeights:
    if not any(weights):
        raise ValueError(f"at least one stage must have a weight above 0, got {list(weights)}.")
    return weights


class TextureSettings(SolverSettings):
    weight_decay: NonNegativeFloat = 0.7
    dropout: Fraction = 0.5
    color_stages: Annotated[StageWeights, AfterValidator(_check_any_nonzero)] = (0.35, 0.35, 0.35, 1)
    deviation: bool = True

    def list_ignored_changes(self) -> list[str]:
        """Return the settings that differ from their defaults, but that the selected solver does not read."""
        ignored_keys = _SGD_KEYS if self.is_closed_form else ()
        return [key for key in ignored_keys if getattr(self, key) != type(self).model_fields[key].default]


def list_fields(settings: TextureSettings) -> list[str]:
    return list(map_stage_weights("color", settings.color_stages))


@BatchedInputs
def prepare_inputs(settings: TextureSettings, columns: Columns, rngs: Generators | None) -> Batch:
    return flatten_statistics(columns, rngs, settings.deviation)


def build_network(settings: TextureSettings, widths: InputWidths, num_classes: int) -> TextureNet:
    return TextureNet(widths, map_stage_weights("color", settings.color_stages), num_classes, settings.dropout)


def create_color_head(settings: TextureSettings) -> Head:
    """Novelty is measured on the last stage, which varies least between the surfaces of a class."""
    parts = list_fields(settings)
    return Head(parts, parts[-1:], {"color_kernel": parts}, rejects_low_logits=True)


def build_probes(settings: TextureSettings, widths: InputWidths, num_classes: int) -> ProbeNet:
    return ProbeNet(widths, [create_color_head(settings)], num_classes)


_RIDGE_VARIANT = Model(TextureSettings, list_fields, prepare_inputs, build_probes, heads=(Modality.COLOR,))
TEXTURE = replace(_RIDGE_VARIANT, build=build_network, ridge_variant=_RIDGE_VARIANT)
