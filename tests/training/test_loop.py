import pytest
import torch
from projects import set_params

from matfuse.io.weights import read_weights
from matfuse.training import loop
from matfuse.training.epoch import train_one_epoch
from stages import paths
from tools.pipeline import run_stage

MODEL_PATH = paths.get_model_path("geometry")


@pytest.fixture
def epoch_runs(project, monkeypatch):
    """Interrupt `train_geometry` in its third epoch. The list has the run name of each epoch started, then or later."""
    runs = []

    def interrupt_third_epoch(job, run, *arguments):
        runs.append(run)
        if len(runs) == 3:
            raise KeyboardInterrupt
        return train_one_epoch(job, run, *arguments)

    monkeypatch.setattr(loop, "train_one_epoch", interrupt_third_epoch)
    (project / MODEL_PATH).unlink()
    with pytest.raises(SystemExit):
        run_stage(project, "train_geometry")
    assert not (project / MODEL_PATH).exists()
    return runs


def test_interrupted_training_resumes_to_the_same_bytes(project, trained_project, epoch_runs):
    run_stage(project, "train_geometry")
    assert epoch_runs.count("validation") == 2
    assert (project / MODEL_PATH).read_bytes() == (trained_project / MODEL_PATH).read_bytes()


def test_interrupted_training_restarts_if_a_setting_changed(project, epoch_runs):
    set_params(project, {"train_geometry.learning_rate": "1e-2"})
    run_stage(project, "train_geometry")
    assert epoch_runs.count("validation") == 4


def test_weights_are_independent_of_streaming_and_loader_workers(project, trained_project, monkeypatch):
    monkeypatch.setenv("MATFUSE_RESIDENT_MB", "0")
    monkeypatch.setenv("MATFUSE_WORKERS", "2")
    (project / MODEL_PATH).unlink()
    run_stage(project, "train_geometry")
    assert (project / MODEL_PATH).read_bytes() == (trained_project / MODEL_PATH).read_bytes()


def test_weights_depend_on_the_seed(project, trained_project):
    set_params(project, {"seed": 1})
    run_stage(project, "train_geometry")
    states = [read_weights(directory / MODEL_PATH, "model")[0]["net"] for directory in (project, trained_project)]
    assert not torch.equal(*(state["encoder.network.head.1.weight"] for state in states))


def test_non_finite_loss_is_an_error(project, capsys):
    set_params(project, {"train_geometry.learning_rate": 1e30})
    with pytest.raises(SystemExit):
        run_stage(project, "train_geometry")
    assert "The loss of geometry is not finite" in capsys.readouterr().err
