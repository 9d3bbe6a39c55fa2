"""`geometry`: MUNEGC on a patch's points. Its ridge variant adds statistics of the relief and of the node inputs."""

from dataclasses import replace
from functools import partial
from typing import Self, cast

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from matfuse.config import VoxelSize
from matfuse.datasets.batches import Batch, BatchedInputs
from matfuse.io.header import Metadata
from matfuse.io.weights import StateDict
from matfuse.models.definition import InputWidths, Model
from matfuse.models.fields import Modality
from matfuse.models.points import PointSettings, prepare_node_inputs
from matfuse.models.settings import SolverSettings
from matfuse.models.statistics import (
    NODE_KERNEL,
    StageWeights,
    compute_node_statistics,
    flatten_statistics,
    map_stage_weights,
)
from matfuse.nets.encoders import GraphEncoder
from matfuse.nets.geometry import GeometryNet
from matfuse.nets.probes import Head, ProbeNet
from matfuse.nn.munegc import MUNEGC, Graphs
from matfuse.nn.voxel_pool import NearestVoxelPool
from matfuse.ops.segments import Reduction
from matfuse.structures.column import Columns
from matfuse.transforms.augmentation import Generators

_CLOUD_FIELDS = ("x", "pos")
_MAX_SMALL_STEP_POINTS = 2**14


class GeometrySettings(SolverSettings, PointSettings):
    epochs: PositiveInt = 10
    input_noise: NonNegativeFloat = 0.2
    learning_rate: PositiveFloat = 0.03
    relief_stages: StageWeights = (1, 1, 1, 0)
    widths: tuple[PositiveInt, ...] = (32, 32, 64)
    voxel_sizes: tuple[VoxelSize, ...] = (0.35, 0.7)
    neighbours: PositiveInt = 9
    hidden: PositiveInt = 16
    graphs: Graphs = "both"
    combine: Reduction = "mean"
    spherical: bool = False
    feature_offsets: bool = False
    tanh: bool = False
    nearest_voxel: bool = True
    pooling: Reduction = "max"

    @property
    def has_small_steps(self) -> bool:
        return self.points * self.micro_batch_size <= _MAX_SMALL_STEP_POINTS

    @model_validator(mode="after")
    def _check_blocks(self) -> Self:
        if len(self.widths) != len(self.voxel_sizes) + 1:
            raise ValueError(
                f"widths needs one more entry than voxel_sizes, got {len(self.widths)} and {len(self.voxel_sizes)}."
            )
        return self


def build_network(settings: GeometrySettings, widths: InputWidths, num_classes: int) -> GeometryNet:
    options = settings.model_dump(include={"hidden", "graphs", "combine", "spherical", "feature_offsets", "tanh"})
    convolution = partial(MUNEGC, k=settings.neighbours, **options)
    pool = partial(NearestVoxelPool, reduction=settings.pooling, reassign=settings.nearest_voxel)
    return GeometryNet(
        widths["x"], num_classes, settings.widths, settings.voxel_sizes, settings.dropout, convolution, pool
    )


def list_relief_fields(settings: GeometrySettings) -> list[str]:
    return list(map_stage_weights("relief", settings.relief_stages))


def list_probe_fields(settings: GeometrySettings) -> list[str]:
    return [*_CLOUD_FIELDS, *list_relief_fields(settings)]


@BatchedInputs
def prepare_probe_inputs(settings: GeometrySettings, columns: Columns, rngs: Generators | None) -> Batch:
    return {
        **prepare_node_inputs.prepare_batch(settings, columns, rngs),
        **flatten_statistics({field: columns[field] for field in list_relief_fields(settings)}, rngs),
        "node_statistics": compute_node_statistics(columns["x"]).flatten(1),
    }


def build_probes(settings: GeometrySettings, widths: InputWidths, num_classes: int) -> ProbeNet:
    statistics = [*list_relief_fields(settings), "node_statistics"]
    head = Head([*statistics, "graph"], statistics, NODE_KERNEL)
    encoder = GraphEncoder(build_network(settings, widths, num_classes))
    return ProbeNet(widths | {"graph": settings.widths[-1]}, [head], num_classes, encoder)


def load_graph_network(description: Metadata, state: StateDict) -> GeometryNet:
    """Return the MUNEGC network of a `geometry` model of either solver."""
    network = GEOMETRY.load_network(description, state)
    return cast(GeometryNet, network.get_submodule("encoder.network") if isinstance(network, ProbeNet) else network)


GRAPH = Model(GeometrySettings, lambda settings: _CLOUD_FIELDS, prepare_node_inputs, build_network, (Modality.DEPTH,))
"""The MUNEGC network alone, whatever `solver` is."""

_RIDGE_VARIANT = replace(
    GRAPH, fields=list_probe_fields, inputs=prepare_probe_inputs, build=build_probes, encoder=GRAPH
)
GEOMETRY = replace(GRAPH, ridge_variant=_RIDGE_VARIANT)
