"""Stages that are killed, that use worker processes, and stages that run on two ranks."""

import os
import subprocess
import sys
import time

import pytest
from projects import ROOT, run_command, set_params

from matfuse.io.store import Store
from matfuse.io.tables import read_table
from matfuse.io.weights import read_weights
from matfuse.training import concurrent_runs, loop
from matfuse.training.epoch import train_one_epoch
from stages import paths
from tools.pipeline import run_stage

pytestmark = pytest.mark.slow
ENV = os.environ | {"PYTHONPATH": str(ROOT)}


def run_on_ranks(project, stage_name, rank_count):
    """Several ranks need a subprocess, because the stage passes its own command line to torchrun."""
    set_params(project, {"runtime.processes": rank_count})
    if rank_count == 1:
        run_stage(project, stage_name)
    else:
        run_command(project, sys.executable, "-m", f"stages.{stage_name}", env=ENV)


def regenerate_data(project):
    for stage_name in ("demo", "project"):
        run_stage(project, stage_name)


def test_stage_killed_with_sigkill_resumes_to_the_same_bytes(project):
    model_path = project / paths.get_model_path("geometry")
    command = [sys.executable, "-m", "stages.train_geometry"]
    set_params(project, {"train_geometry.epochs": 25})
    run_stage(project, "train_geometry")
    expected = model_path.read_bytes()
    model_path.unlink()
    with subprocess.Popen(command, cwd=project, env=ENV) as process:
        while process.poll() is None and not list(project.glob(".scratch/train_geometry/*/fold 1*")):
            time.sleep(0.01)
        process.kill()
    assert not model_path.exists()
    assert list(project.glob(".scratch/train_geometry/*/validation.pt"))
    run_command(project, *command, env=ENV)
    assert model_path.read_bytes() == expected


def test_runs_in_worker_processes_equal_runs_in_this_one(project, monkeypatch):
    local_runs, contents = [], []

    def record_epoch(job, run, *arguments):
        local_runs[-1].add(run)
        return train_one_epoch(job, run, *arguments)

    monkeypatch.setattr(concurrent_runs, "_MIN_SAMPLE_EPOCHS", 0)
    monkeypatch.setattr(loop, "train_one_epoch", record_epoch)
    for thread_count in (1, 2):
        local_runs.append(set())
        set_params(project, {"runtime.threads": thread_count})
        run_stage(project, "train_geometry")
        contents.append((project / paths.GEOMETRY_FOLDS).read_bytes())
    assert list(map(len, local_runs)) == [4, 3]  # A worker takes one of the two folds.
    assert contents[0] == contents[1]


def test_two_ranks_extract_the_same_store_as_one(project):
    set_params(project, {"runtime.threads": 1, "demo.patches": 5})
    regenerate_data(project)
    contents = []
    for rank_count in (1, 2):
        (project / paths.FEATURES_2D).unlink()
        run_on_ranks(project, "extract_2d", rank_count)
        contents.append((project / paths.FEATURES_2D).read_bytes())
    assert contents[0] == contents[1]


def test_two_ranks_train_reproducibly_as_accurately_as_one_and_score_each_sample_once(project):
    set_params(project, {"demo.patches": 5, "demo.train_surfaces": 4, "train_geometry.epochs": 15})
    set_params(project, {"train_geometry.batch_size": 17, "train_geometry.micro_batch": 7})
    regenerate_data(project)
    run_stage(project, "extract_2d")
    model_path = project / paths.get_model_path("geometry")
    contents = []
    accuracies = []
    for rank_count in (1, 2, 2):
        run_on_ranks(project, "train_geometry", rank_count)
        contents.append(model_path.read_bytes())
        accuracies.append(read_weights(model_path, "model")[1]["model"]["validation_accuracy"])
    assert contents[0] != contents[1] == contents[2]
    assert min(accuracies) > 0.3  # Chance is 0.125, and depth alone can reach 0.5.
    assert accuracies[1] == pytest.approx(accuracies[0], abs=0.12)
    samples = Store(project / paths.CLOUDS).samples
    curves = read_table(project / "metrics/curves/geometry.csv")
    for split in ("train", "val"):
        correct_counts = curves[f"{split}_accuracy"] * sum(sample.split == split for sample in samples)
        assert (correct_counts - correct_counts.round()).abs().max() < 0.02
