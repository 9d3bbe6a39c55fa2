import shutil

import pandas as pd
import pytest
from projects import ROOT, TINY_BACKBONE, set_params, write_geomat

from matfuse import Classifier
from matfuse.config import read_params
from matfuse.datasets.geomat import CLASSES
from matfuse.evaluation.metrics import read_predictions
from matfuse.models.registry import BASELINES, MAIN_MODELS
from matfuse.pipeline.params import Params
from matfuse.pipeline.presets import apply_preset
from tools.pipeline import run_pipeline, run_stage


@pytest.fixture
def default_project(tmp_path):
    """A directory with the presets and a `params.yaml` of the default settings."""
    shutil.copy(ROOT / "params.yaml", tmp_path)
    shutil.copytree(ROOT / "presets", tmp_path / "presets")
    apply_preset("default", tmp_path / "params.yaml")
    return tmp_path


def test_params_yaml_lists_every_setting():
    listed_keys = set(pd.json_normalize(read_params(ROOT / "params.yaml")))
    schema_keys = set(pd.json_normalize(Params().model_dump()))
    assert schema_keys <= listed_keys


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"train_fusion.learnig_rate": 1}, "train_fusion: there is no setting 'learnig_rate'. Did you mean 'learning_"),
        ({"runtime.device": "gpu"}, "runtime.device: input should be 'auto', 'cpu' or 'cuda'"),
        ({"train_texture.epochs": 0}, "train_texture.epochs: input should be greater than 0"),
        ({"baselines": ["dg_v5"]}, "there is no baseline 'dg_v5'"),
        ({"train_baseline.overrides": {"dg_v1": {"epoch": 3}}}, "dg_v1: there is no setting 'epoch'"),
        ({"train_geometry.widths": [16]}, "widths needs one more entry"),
        ({"train_geometry.points": 5000}, "must be at most project.points (512), got 5000"),
        ({"train_texture.folds": 1}, "train_texture.folds: must be 0 (no cross-validation) or at least 2"),
        ({"train_fusion.folds": 3}, "train_fusion.folds must be 0 or train_geometry.folds (5), got 3"),
        ({"train_fusion.refit": False}, "train_fusion.refit must be true if train_geometry.refit is"),
        ({"extract_2d.relief_stages": 2}, "train_fusion.relief_stages must be 0 after the first 2 stages"),
        ({"backbone.name": "convnext_tiyn"}, "backbone.name"),
        ({"data.path": "nowhere"}, "data.path: "),
    ],
)
def test_invalid_setting_is_reported_by_name(tmp_path, capsys, changes, message):
    set_params(tmp_path, changes)
    with pytest.raises(SystemExit):
        run_stage(tmp_path, "check")
    assert message in capsys.readouterr().err


def test_stage_run_without_check_reports_an_invalid_seed(tmp_path, capsys):
    set_params(tmp_path, {"seed": 1.5})
    with pytest.raises(SystemExit):
        run_stage(tmp_path, "train_texture")
    assert "params.yaml: seed: input should be a valid integer" in capsys.readouterr().err


def test_settings_are_independent_of_key_case_number_format_bom_and_line_endings(default_project):
    text = (default_project / "params.yaml").read_text().replace("epochs:", "Epochs:").replace("0.002", "2e-3")
    (default_project / "params.yaml").write_bytes(("\ufeff" + text.replace("\n", "\r\n")).encode())
    assert Params.model_validate(read_params(default_project / "params.yaml")).train_texture == Params().train_texture


def test_preset_preserves_comments_and_data_and_default_restores_the_file(default_project):
    path = default_project / "params.yaml"
    original = path.read_text().replace("patch_degrees: 14.25", "patch_degrees: 20.25")
    path.write_text(original)
    apply_preset("paper", path)
    values = read_params(path)
    assert values["data"]["patch_degrees"] == 20.25
    assert values["train_geometry"]["widths"] == [16, 16, 32, 64, 128]
    assert path.read_text().count("#") == original.count("#")
    apply_preset("default", path)
    assert path.read_text().split() == original.split()


@pytest.mark.slow
def test_paper_preset_runs_on_geomat_layout_with_a_small_backbone_and_one_epoch(default_project):
    write_geomat(default_project / "GeoMat", CLASSES, train=2, test=1)
    apply_preset("paper", default_project / "params.yaml")
    sections = ("backbone.finetune", "train_texture", "train_geometry", "train_fusion", "train_baseline")
    set_params(
        default_project,
        {"data.path": "GeoMat", "backbone.name": TINY_BACKBONE, **{f"{name}.epochs": 1 for name in sections}},
    )
    run_pipeline(default_project)
    for name in MAIN_MODELS | BASELINES:
        assert read_predictions(default_project / f"metrics/predictions/{name}.csv")["actual"].tolist() == list(CLASSES)
    geometry = Classifier.load(default_project / "models/geometry.safetensors").net
    assert sum(parameter.numel() for parameter in geometry.parameters()) == 2_838_419
    assert "77.21" in (default_project / "report/index.html").read_text(), "the published figures"


def test_changed_setting_that_the_solver_ignores_is_reported(project, capsys):
    set_params(project, {"train_texture.epochs": 12, "train_texture.weight_decay": 0.3})
    run_stage(project, "train_texture")
    assert "solver is ridge, which ignores weight_decay." in capsys.readouterr().err


def test_dinov2_preset_is_valid_and_keeps_the_default_solver(default_project):
    apply_preset("dinov2", default_project / "params.yaml")
    params = Params.model_validate(read_params(default_project / "params.yaml"))
    assert "dinov2" in params.backbone.name
    assert params.train_texture.solver == params.train_geometry.solver == params.train_fusion.solver == "ridge"
