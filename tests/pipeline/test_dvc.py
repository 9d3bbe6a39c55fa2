"""The pipeline as users run it: installed, under DVC, in subprocesses.

Each stage pays for its imports, so the tests share two full runs: `wheel_project` and `drift_check`.
"""

import json
import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from projects import ROOT, TINY_PARAMS, run_command, set_params

from matfuse.config import read_params

pytestmark = pytest.mark.slow
PATCH_PATHS = [f"data/demo/test/gravel/surface3/00_{suffix}" for suffix in ("color.jpg", "depth.png")]
FUSION_PATH = "models/fusion.safetensors"


@pytest.fixture(scope="module", autouse=True)
def _set_environment():
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("PATH", str(Path(sys.executable).parent), os.pathsep)
        for role in ("AUTHOR", "COMMITTER"):
            monkeypatch.setenv(f"GIT_{role}_NAME", "test")
            monkeypatch.setenv(f"GIT_{role}_EMAIL", "test@example.com")
        yield


def commit_all(directory):
    run_command(directory, "git", "add", "-A")
    run_command(directory, "git", "commit", "-m", "Run the pipeline")


def replace_text(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def list_executed_stages(result):
    return re.findall(r"Running stage '(.*?)'", result.stdout)


def predict_patch(project, env=None):
    return json.loads(run_command(project, "matfuse", "predict", FUSION_PATH, *PATCH_PATHS, "--json", env=env).stdout)


def install_and_init(directory, requirement, worker_count):
    """Install `requirement` under `directory`, and create a tiny project with it. Return that and its environment."""
    site, project = directory / "site", directory / "project"
    env = os.environ | {"PYTHONPATH": str(site), "MATFUSE_WORKERS": str(worker_count)}
    if worker_count:
        env["MATFUSE_RESIDENT_MB"] = "0"  # Only streamed inputs pass through the workers.
    run_command(directory, "pip", "install", "--no-deps", "--target", site, requirement)
    assert str(site) in run_command(directory, "python", "-c", "import matfuse; print(matfuse)", env=env).stdout
    run_command(directory, site / "bin/matfuse", "init", project.name, env=env)
    run_command(project, "dvc", "metrics", "show")
    set_params(project, TINY_PARAMS)
    return project, env


@pytest.fixture(scope="module")
def source_repository(tmp_path_factory):
    """The working tree as a commit, without the outputs that a concurrent `make metrics` rewrites."""
    directory = tmp_path_factory.mktemp("source")
    listing = run_command(
        ROOT, "git", "ls-files", "--cached", "--others", "--exclude-standard", ":!metrics", ":!dvc.lock"
    )
    for name in listing.stdout.splitlines():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, directory / name)
    run_command(directory, "git", "init")
    commit_all(directory)
    return directory


@pytest.fixture(scope="module")
def wheel_project(source_repository, tmp_path_factory):
    """A project created by the built wheel, reproduced without loader workers, and committed. It is read-only."""
    directory = tmp_path_factory.mktemp("wheel")
    run_command(source_repository, "python", "-m", "build", "--outdir", directory)
    project, env = install_and_init(directory, next(directory.glob("*.whl")), worker_count=0)
    run_command(project, "dvc", "repro", env=env)
    assert "label" in predict_patch(project, env)
    commit_all(project)
    return project


@pytest.fixture(scope="module")
def drift_check(wheel_project, source_repository, tmp_path_factory):
    """A project created by a Git install, and the result of `tools.drift` in it, with loader workers.

    Before the check it has no outputs but the lock and the metrics of `wheel_project`, one of which is falsified.
    """
    project, env = install_and_init(tmp_path_factory.mktemp("git"), f"git+file://{source_repository}", worker_count=2)
    shutil.copy(wheel_project / "dvc.lock", project)
    shutil.copytree(wheel_project / "metrics", project / "metrics")
    replace_text(project / "metrics/fusion.json", '"accuracy": ', '"accuracy": -')
    commit_all(project)
    result = run_command(project, "python", "-m", "tools.drift", check=False, env=env)
    assert "label" in predict_patch(project, env), result.stderr
    return project, result


@pytest.fixture
def repository(wheel_project, tmp_path):
    """A writable copy of `wheel_project`."""
    return shutil.copytree(wheel_project, tmp_path / "repository")


def test_lock_is_independent_of_install_method_directory_and_loader_workers(wheel_project, drift_check):
    project, result = drift_check
    assert sorted(list_executed_stages(result)) == sorted(read_params(wheel_project / "dvc.lock")["stages"])
    assert (project / "dvc.lock").read_text() == (wheel_project / "dvc.lock").read_text()


def test_drift_check_fails_on_an_edited_metric(drift_check):
    project, result = drift_check
    summary = (project / "comparison.md").read_text()
    assert result.returncode == 1
    assert "stale for evaluate@fusion" in summary
    assert "fusion: accuracy is" in summary


def test_drift_check_fails_on_an_edited_model(repository):
    replace_text(repository / "lib/matfuse/nets/probes.py", "return logits.unflatten(", "return 0 * logits.unflatten(")
    commit_all(repository)
    result = run_command(repository, "python", "-m", "tools.drift", "train_texture", "evaluate@texture", check=False)
    summary = (repository / "comparison.md").read_text()
    assert result.returncode == 1
    assert "train_texture, " in summary
    assert "texture: accuracy is" in summary


def test_second_run_only_rehashes_the_inputs(repository):
    assert list_executed_stages(run_command(repository, "dvc", "repro")) == ["manifest"]


def test_dvc_shows_a_narrow_metrics_table_and_the_plots(repository):
    table = run_command(repository, "dvc", "metrics", "show").stdout.splitlines()
    assert len(table) == 4
    assert max(map(len, table)) <= 120
    plots = json.loads(run_command(repository, "dvc", "plots", "show", "--json").stdout)
    assert "errors" not in plots
    assert {"metrics/curves/fusion.csv", "metrics/predictions/fusion.csv"} <= set(plots["data"])


def test_fusion_setting_reruns_only_fusion_and_checkout_restores_the_previous_model(repository):
    previous_model = (repository / FUSION_PATH).read_bytes()
    set_params(repository, {"train_fusion.width": 64})
    executed_stages = list_executed_stages(run_command(repository, "dvc", "repro"))
    assert executed_stages == ["check", "manifest", "train_fusion", "evaluate@fusion", "evaluate_maps", "report"]
    assert "train_fusion.width" in run_command(repository, "dvc", "params", "diff").stdout
    assert "metrics/fusion.json" in run_command(repository, "dvc", "metrics", "diff").stdout
    comparison = run_command(repository, "matfuse", "compare", "HEAD").stdout
    assert "| train_fusion.width | `1024` | `64` |" in comparison
    commit_all(repository)
    assert (repository / FUSION_PATH).read_bytes() != previous_model
    run_command(repository, "git", "checkout", "HEAD~")
    run_command(repository, "dvc", "checkout")
    assert (repository / FUSION_PATH).read_bytes() == previous_model


def test_queued_experiment_runs_its_own_copy_of_the_code(repository):
    metrics_module = repository / "lib/matfuse/evaluation/metrics.py"
    replace_text(metrics_module, '"accuracy": correctness.mean()', '"accuracy": 0.1234')
    run_command(repository, "dvc", "exp", "run", "--queue", "--name", "edited", "-S", "train_fusion.learning_rate=1e-5")
    run_command(repository, "git", "checkout", ".")
    run_command(repository, "dvc", "exp", "run", "--run-all")
    assert "0.1234" in run_command(repository, "dvc", "metrics", "diff", "HEAD", "edited").stdout
    assert "`1e-05`" in run_command(repository, "matfuse", "compare", "HEAD", "edited").stdout


def test_fresh_clone_pulls_a_working_model(repository, tmp_path):
    clone = tmp_path / "clone"
    run_command(repository, "dvc", "remote", "add", "--default", "directory", tmp_path / "remote")
    run_command(repository, "dvc", "push")
    commit_all(repository)
    run_command(tmp_path, "git", "clone", repository, clone)
    run_command(clone, "dvc", "pull")
    assert list_executed_stages(run_command(clone, "dvc", "repro")) == ["manifest"]
    assert predict_patch(clone) == predict_patch(repository)
