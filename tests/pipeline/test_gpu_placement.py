"""Every stage and every kind of prediction keeps its tensors on the right device, on a mock GPU."""

import numpy as np
import pytest
import torch
from mock_gpu import use_mock_gpu
from projects import set_params

from benchmarks.inputs import render_frame
from matfuse import Classifier
from matfuse.io.weights import read_weights
from matfuse.models.registry import BASELINES, MAIN_MODELS
from stages import paths
from tools.pipeline import run_pipeline

pytestmark = pytest.mark.filterwarnings("ignore:'pin_memory' argument is set")


@pytest.mark.parametrize(
    "compute",
    [
        lambda host, device: host + device,
        lambda host, device: torch.cat([device.exp(), host]),
        lambda host, device: host[device > 0],
        lambda host, device: host.sum().add_(device.sum()),
        lambda host, device: device[:1].numpy(),
        lambda host, device: np.asarray(host.to(device)),
        lambda host, device: torch.nn.Linear(3, 1)(device),
        lambda host, device: torch.nn.Linear(3, 1).to("cuda")(host),
        lambda host, device: device * torch.arange(3),
    ],
)
def test_mock_rejects_misplaced_tensors(compute):
    with use_mock_gpu():
        host, device = torch.rand(3), torch.rand(3, device="cuda")
        with pytest.raises((RuntimeError, TypeError), match="cuda:0"):
            compute(host, device)


@pytest.mark.parametrize("name", MAIN_MODELS | BASELINES)
def test_predictions_equal_those_on_the_cpu(trained_project, name):
    path = trained_project / paths.get_model_path(name)
    patches = [render_frame(index) for index in range(2)]
    with use_mock_gpu() as gpu:
        probabilities = Classifier.load(path).predict_probabilities(patches)
    assert gpu.device_call_count
    assert probabilities == pytest.approx(Classifier.load(path, "cpu").predict_probabilities(patches), abs=0.02)


@pytest.mark.parametrize("name", ["fusion", "geometry"])  # With a segmenter, and by windows.
def test_maps_equal_those_on_the_cpu(trained_project, name):
    path = trained_project / paths.get_model_path(name)
    frame = render_frame(0, 200, 100)
    with use_mock_gpu() as gpu:
        confidence = Classifier.load(path, reject_unknown=False).map_frame(frame, fast=True).confidence
    expected = Classifier.load(path, "cpu", reject_unknown=False).map_frame(frame, fast=True).confidence
    assert gpu.device_call_count
    assert confidence == pytest.approx(expected, abs=0.02)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("solver", "precision", "resident_megabytes", "baselines"),
    [("ridge", "float32", "2048", list(BASELINES)), ("sgd", "bfloat16", "0", ["dg_v4"])],
)
def test_every_stage_runs(project, monkeypatch, solver, precision, resident_megabytes, baselines):
    monkeypatch.setenv("MATFUSE_RESIDENT_MB", resident_megabytes)
    set_params(project, {"runtime.device": "auto", "runtime.precision": precision, "baselines": baselines})
    set_params(project, {f"train_{name}.solver": solver for name in MAIN_MODELS})
    set_params(project, {"backbone.finetune.stages": 1, "backbone.finetune.epochs": 1})
    with use_mock_gpu():
        run_pipeline(project)
    for name in (*MAIN_MODELS, *baselines):
        run = read_weights(project / paths.get_model_path(name), "model")[1]["model"]["run"]
        assert (run["device"], run["precision"]) == ("mock", precision)
