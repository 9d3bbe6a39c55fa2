"""The registry of models: name -> `module:attribute`. A model's module is imported on first use."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

from matfuse.config import format_suggestion
from matfuse.errors import MatfuseError

if TYPE_CHECKING:
    from matfuse.models.definition import Model

MAIN_MODELS = {"texture": "texture:TEXTURE", "geometry": "geometry:GEOMETRY", "fusion": "fusion:FUSION"}
BASELINES = {
    "deepten": "deepten:DEEPTEN",
    "pointnet": "pointnet:POINTNET",
    "dg_v1": "dgcnn:V1",
    "dg_v2": "dgcnn:V2",
    "dg_v3": "dgcnn:V3",
    "dg_v4": "dgcnn:V4",
}


def get_model(name: str) -> "Model":
    locations = MAIN_MODELS | BASELINES
    if name not in locations:
        raise MatfuseError(f"There is no model '{name}'. {format_suggestion(name, list(locations))}")
    return resolve_name(f"matfuse.models.{locations[name]}")
