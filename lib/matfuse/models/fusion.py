"""`fusion`: the voxel groups of both branches, with statistics of the colour image, the relief and the node inputs."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Self

from pydantic import NonNegativeFloat, PositiveInt, model_validator

from matfuse.datasets.batches import Batch, BatchedInputs
from matfuse.models.definition import InputWidths, Model
from matfuse.models.fields import Modality
from matfuse.models.statistics import NODE_KERNEL, StageWeights, flatten_statistics, map_stage_weights
from matfuse.models.texture import TextureSettings, create_color_head
from matfuse.nets.encoders import GroupEncoder
from matfuse.nets.fusion import FusionNet
from matfuse.nets.probes import Head, ProbeNet
from matfuse.nn.group_fusion import GroupFusion
from matfuse.structures.column import Columns
from matfuse.transforms.augmentation import Generators

_HEADS = (Modality.COLOR | Modality.DEPTH, Modality.COLOR, Modality.DEPTH)
_GROUP_FIELDS = ("means_3d", "means_2d", "present")
_GROUP_PARTS = ("groups", "graph")  # The network computes these from _GROUP_FIELDS. Every other part is a field.


class FusionSettings(TextureSettings):
    width: PositiveInt = 16
    relief_stages: StageWeights = (1, 1, 1, 0)
    group_weight: NonNegativeFloat = 0.5
    graph_weight: NonNegativeFloat = 1
    node_weight: NonNegativeFloat = 2
    color_weight: NonNegativeFloat = 1
    relief_weight: NonNegativeFloat = 0.35

    def compute_part_weights(self, head: Modality = _HEADS[0]) -> dict[str, float]:
        """Return the weight of each part of the feature vector that `head` reads."""
        color = map_stage_weights("color", self.color_stages)
        relief = map_stage_weights("relief", self.relief_stages)
        if head == Modality.COLOR:
            return color
        if head == Modality.DEPTH:
            return relief | {"graph": 1, "node_statistics": 3}
        return {
            "groups": self.group_weight,
            "graph": self.graph_weight,
            "node_statistics": self.node_weight,
            **{field: self.color_weight * weight for field, weight in color.items()},
            **{field: self.relief_weight * weight for field, weight in relief.items()},
        }

    @model_validator(mode="after")
    def _check_weights(self) -> Self:
        if not any(self.compute_part_weights().values()):
            raise ValueError("every part has weight 0. Set a weight above 0, such as color_weight.")
        return self


def list_fields(settings: FusionSettings) -> list[str]:
    return [*_GROUP_FIELDS, *_select_statistics(settings.compute_part_weights())]


def _select_statistics(parts: Iterable[str]) -> list[str]:
    return [part for part in parts if part not in _GROUP_PARTS]


@BatchedInputs
def prepare_inputs(settings: FusionSettings, columns: Columns, rngs: Generators | None) -> Batch:
    groups = {field: columns[field].concatenate_samples() for field in _GROUP_FIELDS}
    statistics = {field: column for field, column in columns.items() if field not in _GROUP_FIELDS}
    batch = columns["present"].compute_batch_vector()
    return {**flatten_statistics(statistics, rngs, settings.deviation), **groups, "batch": batch}


def build_network(settings: FusionSettings, widths: InputWidths, num_classes: int) -> FusionNet:
    fusion = GroupFusion(widths["means_3d"], widths["means_2d"], settings.width)
    statistic_widths = {field: width for field, width in widths.items() if field not in _GROUP_FIELDS}
    head_weights = [settings.compute_part_weights(head) for head in _HEADS]
    return FusionNet(fusion, statistic_widths, head_weights, num_classes, settings.dropout)


def build_probes(settings: FusionSettings, widths: InputWidths, num_classes: int) -> ProbeNet:
    """A part's weight only switches its probe on or off, since stacking chooses the weights."""
    main, depth = (
        [part for part, weight in settings.compute_part_weights(head).items() if weight]
        for head in (_HEADS[0], Modality.DEPTH)
    )
    kernels = dict(NODE_KERNEL) if settings.node_weight else {}
    if statistics := _select_statistics(main):
        kernels["joint_kernel"] = statistics
    color_head = create_color_head(settings)
    heads = [
        color_head._replace(parts=main, kernels=kernels),
        color_head,
        Head(depth, _select_statistics(depth), NODE_KERNEL),
    ]
    encoder = GroupEncoder(widths["means_3d"], widths["means_2d"], settings.width)
    return ProbeNet(widths | dict.fromkeys(_GROUP_PARTS, settings.width), heads, num_classes, encoder)


_RIDGE_VARIANT = Model(FusionSettings, list_fields, prepare_inputs, build_probes, _HEADS)
FUSION = replace(_RIDGE_VARIANT, build=build_network, ridge_variant=_RIDGE_VARIANT)
