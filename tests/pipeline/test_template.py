"""No command or stage deletes a user's file."""

import pytest
from projects import ROOT, set_params

from matfuse.config import read_params
from tools.pipeline import run_stage

DEMO_PARAMS = {"demo.train_surfaces": 2, "demo.test_surfaces": 1, "demo.patches": 1}


@pytest.mark.parametrize(
    "name", ["report/index.html", "data/demo/1.png", "models/dg_v1.safetensors", "metrics/fusion.json"]
)
def test_init_refuses_a_directory_with_a_file_that_a_stage_would_replace(tmp_path, run_cli, name):
    (tmp_path / name).parent.mkdir(parents=True)
    (tmp_path / name).write_text("mine")
    status, _, errors = run_cli("init", tmp_path)
    assert status == 1
    assert name.removesuffix("/1.png") in errors
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == [tmp_path / name]


def test_dvc_deletes_no_directory(trained_project):
    """DVC deletes a stage's outputs before it runs, unless they persist."""
    stages = read_params(ROOT / "dvc.yaml")["stages"].values()
    outputs = [entry for stage in stages for entry in stage.get("outs", [])]
    flags_by_path = dict(item for e in outputs for item in (e.items() if isinstance(e, dict) else [(e, {})]))
    directories = {path: flags for path, flags in flags_by_path.items() if (trained_project / path).is_dir()}
    assert directories == {f"data/{name}": {"persist": True} for name in ("demo", "demo_scene", "demo_frames")}


@pytest.mark.parametrize("name", ["demo/train/mine/1_color.png", "demo/intrinsics.json", "demo_scene/.notes"])
def test_demo_stage_refuses_to_replace_an_added_or_edited_file(tmp_path, capsys, name):
    set_params(tmp_path, DEMO_PARAMS)
    run_stage(tmp_path, "demo")
    path = tmp_path / "data" / name
    path.parent.mkdir(exist_ok=True)
    path.write_text("mine")
    with pytest.raises(SystemExit):
        run_stage(tmp_path, "demo")
    assert name in capsys.readouterr().err
    assert path.read_text() == "mine"


def test_demo_stage_replaces_its_own_files(tmp_path):
    for seed, patch_count in ((0, 2), (1, 1)):
        set_params(tmp_path, DEMO_PARAMS | {"demo.seed": seed, "demo.patches": patch_count})
        run_stage(tmp_path, "demo")
        assert len(list(tmp_path.glob("data/demo/test/brick/*/*_color.jpg"))) == patch_count
