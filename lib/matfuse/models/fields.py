"""The store fields that a model can read, with the modalities and the upstream networks that each is computed from."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Flag, auto
from functools import reduce
from operator import or_
from typing import Literal

from matfuse.errors import MatfuseError

UpstreamNetwork = Literal["backbone", "geometry"]
"""A network that computes fields, by its key in a model file."""


class Modality(Flag):
    COLOR = auto()
    DEPTH = auto()


@dataclass(frozen=True)
class FieldSpec:
    """With `is_per_run`, the store also holds `field@run` from the geometry network of each held-out run."""

    modalities: Modality
    networks: tuple[UpstreamNetwork, ...] = ()
    is_per_run: bool = False


_COLOR_FEATURES = ("color_1", "color_2", "color_3", "color_4", "grid", "grid_last")
_RELIEF_FEATURES = ("relief_1", "relief_2", "relief_3", "relief_4", "cells")
_GROUP_FEATURES = ("means_2d", "present", "cell_groups", "node_groups", "node_statistics")
_RGBD = Modality.COLOR | Modality.DEPTH

FIELD_SPECS = {
    **dict.fromkeys(("pos", "x", "pixel", "to_cloud"), FieldSpec(Modality.DEPTH)),
    "rgb": FieldSpec(_RGBD),
    "relief": FieldSpec(Modality.DEPTH),
    **dict.fromkeys(_COLOR_FEATURES, FieldSpec(Modality.COLOR, ("backbone",))),
    **dict.fromkeys(_RELIEF_FEATURES, FieldSpec(Modality.DEPTH, ("backbone",))),
    **dict.fromkeys(_GROUP_FEATURES, FieldSpec(_RGBD, ("backbone", "geometry"))),
    "means_3d": FieldSpec(_RGBD, ("backbone", "geometry"), is_per_run=True),
}


def get_field_spec(field: str) -> FieldSpec:
    if field not in FIELD_SPECS:
        raise MatfuseError(f"The field '{field}' is not declared. Add it to FIELD_SPECS in models/fields.py.")
    return FIELD_SPECS[field]


def collect_modalities(fields: Iterable[str]) -> Modality:
    """Return the modalities that are needed to compute `fields`."""
    return reduce(or_, (get_field_spec(field).modalities for field in fields), Modality(0))


def collect_upstream_networks(fields: Iterable[str]) -> set[UpstreamNetwork]:
    """Return the networks that are needed to compute `fields`."""
    return {network for field in fields for network in get_field_spec(field).networks}


def format_run_field(field: str, run: str) -> str:
    """Return the name under which a store holds `field` as computed by the geometry network of `run`."""
    return f"{field}@{run}"


def parse_runs(field: str, stored_fields: Iterable[str]) -> list[str]:
    """Return the runs for which `stored_fields` contains `field`."""
    prefix = format_run_field(field, "")
    return [name.removeprefix(prefix) for name in stored_fields if name.startswith(prefix)]
