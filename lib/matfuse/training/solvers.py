"""Fit a model with the solver that its settings select."""

from dataclasses import replace
from pathlib import Path

from matfuse.io.store import Store
from matfuse.models.definition import Model
from matfuse.models.settings import FitSettings
from matfuse.models.texture import TextureSettings
from matfuse.training.cross_validation import create_final_run
from matfuse.training.fit import FitResult, create_job, fit_model
from matfuse.training.job import TrainingJob
from matfuse.training.novelty import read_outliers
from matfuse.training.probe_runs import ProbeResources
from matfuse.training.probes import fit_probes


def fit_with_solver(job: TrainingJob, model: Model, settings: FitSettings, outliers_path: Path) -> FitResult:
    """`outliers_path` is the store of the outlier images, which only the ridge variants that see colour read."""
    if not settings.is_closed_form:
        return fit_model(job, settings)
    outliers = read_outliers(Store(outliers_path), settings.deviation) if isinstance(settings, TextureSettings) else {}
    if encoder_model := model.select_variant(settings).encoder:
        return _fit_encoder_and_probes(job, encoder_model, settings, ProbeResources(outliers))
    return fit_probes(job, settings, ProbeResources(outliers))


def _fit_encoder_and_probes(
    job: TrainingJob, encoder_model: Model, settings: FitSettings, resources: ProbeResources
) -> FitResult:
    """Each run of the probes reads the encoder that held out the same samples. The history is the encoder's."""
    encoder_job = create_job(
        job.name, encoder_model, settings, job.dataset.store, job.seed, job.runtime, job.checkpoint_directory
    )
    encoder = fit_model(encoder_job, settings)
    networks = encoder.held_out_networks | {create_final_run(job, settings).name: encoder.network}
    states = {run: network.state_dict() for run, network in networks.items()}
    probes = fit_probes(job, settings, replace(resources, encoder_states=states))
    return replace(probes, held_out_networks=encoder.held_out_networks, history=encoder.history, epoch=encoder.epoch)
