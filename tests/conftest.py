import os
import shutil
import sys
from contextlib import nullcontext

import pytest
import torch
from filelock import FileLock
from hypothesis import HealthCheck, settings
from projects import SHARED_DATA, TINY_PARAMS, set_params

from matfuse.cli.app import main
from matfuse.models.registry import BASELINES
from matfuse.ops import use_backend
from tools.pipeline import run_pipeline

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=40,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")
if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"  # Triton reads it on import.


def pytest_collection_modifyitems(items):
    """Start with the slow modules, so that parallel workers finish at about the same time."""
    slow_paths = {item.path for item in items if item.get_closest_marker("slow")}
    items.sort(key=lambda item: (item.path.name != "test_dvc.py", item.path not in slow_paths))


@pytest.fixture(autouse=True)
def _isolate_torch_state():
    """Seed each test, and undo a stage's change of the thread count, on which the bytes of later results depend."""
    torch.manual_seed(0)
    thread_count = torch.get_num_threads()
    yield
    torch.set_num_threads(thread_count)


@pytest.fixture(params=["fused", "tensor", "triton"])
def backend(request):
    """Run a test on each back end: `fused` on the CPU, and the others on a GPU if there is one."""
    uses_gpu = request.param != "fused" and torch.cuda.is_available()
    with use_backend(request.param), torch.device("cuda") if uses_gpu else nullcontext():
        yield request.param


@pytest.fixture(scope="session")
def trained_project(tmp_path_factory):
    """A tiny project in which every stage has run, for all nine models. It is read-only, and shared by all workers."""
    worker_directory = tmp_path_factory.getbasetemp()
    session_directory = worker_directory.parent if "PYTEST_XDIST_WORKER" in os.environ else worker_directory
    directory = session_directory / "trained"
    completion_marker = session_directory / "trained.complete"
    with FileLock(session_directory / "trained.lock"):
        if not completion_marker.exists():
            set_params(directory, TINY_PARAMS | {"baselines": list(BASELINES)})
            run_pipeline(directory)
            completion_marker.touch()
    return directory


@pytest.fixture
def project(trained_project, tmp_path):
    """A writable copy of `trained_project`."""
    return shutil.copytree(trained_project, tmp_path / "project")


@pytest.fixture
def shared_data():
    if not SHARED_DATA.exists():
        pytest.skip("the directory of real captures is absent")
    return SHARED_DATA


@pytest.fixture
def run_cli(capsys, monkeypatch):
    """A function that runs the `matfuse` command in this process, and returns its exit code, stdout and stderr."""

    def run_main(*arguments):
        monkeypatch.setattr(sys, "argv", ["matfuse", *map(str, arguments)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as exit_info:
            main()
        return exit_info.value.code, *capsys.readouterr()

    return run_main
