import json
import subprocess
import sys

import pytest
from projects import run_command

from matfuse.cli.startup import use_cheapest_backend
from matfuse.ops.dispatch import get_backend
from stages import paths


def test_one_patch_is_predicted_without_timm_or_numba_as_in_a_directory(trained_project, run_cli):
    model_path = trained_project / paths.get_model_path("fusion")
    color_path = min((trained_project / paths.DEMO).rglob("*_color.jpg"))
    depth_path = color_path.with_name(color_path.name.replace("color.jpg", "depth.png"))
    command = [sys.executable, "-X", "importtime", "-m", "matfuse", "predict", model_path, color_path, depth_path]
    process = subprocess.run([*command, "--json"], capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in process.stderr.splitlines()}
    assert imported & {"torch", "timm", "numba"} == {"torch"}
    expected = json.loads(run_cli("predict", model_path, color_path.parent, "--json")[1])[0]["probabilities"]
    assert json.loads(process.stdout)["probabilities"] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(("point_count", "patch_count"), [(10_000, 1), (512, 100)])
def test_large_inputs_keep_the_fused_backend(point_count, patch_count):
    with use_cheapest_backend({"cloud": {"points": point_count}}, patch_count):
        assert get_backend() == "fused"


def test_exit_prints_nothing_after_triton_was_imported(tmp_path):
    pytest.importorskip("triton")
    program = "from matfuse.cli.startup import reduce_garbage_collection; reduce_garbage_collection(); import triton"
    assert run_command(tmp_path, sys.executable, "-c", program).stderr == ""
