"""Write a model file: the fitted network, the upstream networks, and the metadata that inference needs."""

from pathlib import Path

from matfuse.io.weights import read_weights, write_weights
from matfuse.models.fields import collect_upstream_networks
from matfuse.training.fit import FitResult
from matfuse.training.job import TrainingJob


def write_model(
    path: Path,
    job: TrainingJob,
    result: FitResult,
    backbone_path: Path,
    geometry_path: Path,
    segmenters_path: Path | None = None,
) -> None:
    """`backbone_path` and `geometry_path` are read only if the model's fields are computed by those networks."""
    upstream_networks = collect_upstream_networks(job.dataset.fields)
    networks, segmenters = read_weights(segmenters_path, "set of segmenters") if segmenters_path else ({}, {})
    networks["net"] = result.network.state_dict()
    if "backbone" in upstream_networks:
        networks["backbone"] = read_weights(backbone_path, "backbone")[0]["backbone"]
    if "geometry" in upstream_networks:
        networks["geometry"] = read_weights(geometry_path, "model")[0]["net"]
    description = {
        "name": job.name,
        "classes": job.dataset.classes,
        "settings": job.settings.model_dump(),
        "widths": job.dataset.compute_input_widths(),
        "epoch": result.epoch,
        "temperatures": result.temperatures,
        "validation_accuracy": result.validation_accuracy,
        "probe_weights": result.probe_weights,
        "run": {"seed": job.seed, **job.runtime.get_environment()},
    }
    write_weights(path, "model", networks, {**job.dataset.store.metadata, **segmenters, "model": description})
