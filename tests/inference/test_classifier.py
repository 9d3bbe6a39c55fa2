import json
import shutil

import numpy as np
import pytest
from PIL import Image
from plyfile import PlyData
from projects import TINY_BACKBONE, set_params

from matfuse import Classifier, MatfuseError
from matfuse.evaluation.metrics import read_predictions
from matfuse.features.pretrained import BackboneSettings, load_pretrained_backbone
from matfuse.models.registry import BASELINES, MAIN_MODELS
from stages import paths
from tools.pipeline import run_stage

INTRINSICS = (400, 400, 49.5, 49.5)


@pytest.fixture
def patch_paths(trained_project):
    return [trained_project / f"data/demo/test/gravel/surface3/00_{role}" for role in ("color.jpg", "depth.png")]


def read_images(image_paths):
    return [np.asarray(Image.open(path)) for path in image_paths]


@pytest.fixture
def offline_hub(trained_project, tmp_path, monkeypatch):
    """Disable the Hugging Face Hub and its cache. The client reads its environment variables only on import."""
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "empty_cache"))


def test_offline_hub_makes_pretrained_weights_unavailable(offline_hub):
    with pytest.raises(MatfuseError, match="could not be downloaded"):
        load_pretrained_backbone(BackboneSettings(name=TINY_BACKBONE))


@pytest.mark.parametrize("name", MAIN_MODELS | BASELINES)
def test_model_file_alone_gives_the_pipelines_predictions(trained_project, tmp_path, offline_hub, run_cli, name):
    model = shutil.copy(trained_project / paths.get_model_path(name), tmp_path)
    status, output, _ = run_cli("predict", model, trained_project / "data/demo", "--json")
    probabilities = {row["id"]: row["probabilities"] for row in json.loads(output)}
    assert (status, len(probabilities)) == (0, 64)
    for row in read_predictions(trained_project / f"metrics/predictions/{name}.csv").itertuples():
        assert probabilities[row.id][row.predicted] == pytest.approx(row.confidence, abs=0.02)


def test_fusion_falls_back_to_one_modality_and_reports_it(trained_project, patch_paths):
    fusion = Classifier.load(trained_project / paths.get_model_path("fusion"))
    color, depth = read_images(patch_paths)
    cases = {"colour and depth": (color, depth), "colour": (color, 0 * depth), "depth": (0 * color, depth)}
    assert [fusion.predict(*case, INTRINSICS).senses for case in cases.values()] == list(cases)
    sparse_depth = np.where(np.arange(100) < 3, depth, 0)
    assert fusion.predict(color, sparse_depth, INTRINSICS) == fusion.predict(color, 0 * depth, INTRINSICS)
    assert fusion.predict(color // 30, depth, INTRINSICS) == fusion.predict(0 * color, depth, INTRINSICS)
    with pytest.raises(MatfuseError, match="no usable depth"):
        fusion.predict(0 * color, 0 * depth, INTRINSICS)


def test_geometry_ignores_color_and_refuses_a_frame_without_depth(trained_project, patch_paths):
    geometry = Classifier.load(trained_project / paths.get_model_path("geometry"))
    color, depth = read_images(patch_paths)
    assert geometry.predict(color, depth, INTRINSICS) == geometry.predict(255 - color, depth, INTRINSICS)
    with pytest.raises(MatfuseError, match="no usable depth, which geometry needs"):
        geometry.predict(color, 0 * depth, INTRINSICS)


def test_map_of_one_window_has_the_label_and_confidence_of_its_prediction(trained_project, patch_paths):
    pointnet = Classifier.load(
        trained_project / paths.get_model_path("pointnet")
    )  # It reads no views, of which a map uses one.
    color, depth = read_images(patch_paths)
    prediction = pointnet.predict(color, depth, INTRINSICS)
    material_map = pointnet.map(color, 5 * depth, INTRINSICS, depth_scale=5000)
    assert material_map.shares[prediction.label] == 1
    assert (material_map.labels == material_map.classes.index(prediction.label)).all()
    np.testing.assert_allclose(material_map.confidence, prediction.confidence, atol=1e-4)
    assert material_map.depth_range == pytest.approx((depth[depth > 0].min() / 1000, depth.max() / 1000))
    assert (pointnet.map(color, depth, INTRINSICS, min_confidence=prediction.confidence + 0.01).labels == 255).all()


def test_model_reads_depth_in_the_units_of_its_training_data(project, patch_paths, run_cli):
    for path in (project / paths.DEMO).rglob("*_depth.png"):
        Image.fromarray(5 * np.asarray(Image.open(path))).save(path)
    set_params(project, {"data.depth_scale": 5000, "train_geometry.folds": 0, "train_geometry.refit": False})
    for stage in ("project", "extract_2d", "train_geometry"):
        run_stage(project, stage)
    model = project / paths.get_model_path("geometry")
    color, millimetres = read_images(patch_paths)
    geometry = Classifier.load(model)
    expected_range = pytest.approx((millimetres[millimetres > 0].min() / 1000, millimetres.max() / 1000))
    assert geometry.map(color, 5 * millimetres, INTRINSICS).depth_range == expected_range
    assert geometry.map(color, millimetres / 1000, INTRINSICS).depth_range == expected_range
    assert geometry.map(color, millimetres, INTRINSICS, depth_scale=1000).depth_range == expected_range
    for command in ("predict", "evaluate"):
        default, stated, other = (
            run_cli(command, model, project / paths.DEMO, "--json", *options)[1]
            for options in ((), ("--depth-scale", 5000), ("--depth-scale", 1000))
        )
        assert default == stated != other


def test_scan_needs_a_depth_only_model_and_a_known_unit(trained_project, patch_paths, tmp_path, run_cli):
    def predict_scan(name, *options):
        return run_cli(
            "predict", trained_project / paths.get_model_path(name), tmp_path / "scan.ply", "--json", *options
        )

    assert run_cli("cloud", *patch_paths, "-o", tmp_path / "scan.ply")[0] == 0
    in_metres = json.loads(predict_scan("geometry")[1])
    assert (in_metres["senses"], sum(in_metres["probabilities"].values())) == ("depth", pytest.approx(1))
    assert "needs a colour image" in predict_scan("fusion")[2]
    scan = PlyData.read(tmp_path / "scan.ply", mmap=False)
    for axis in "xyz":
        scan["vertex"][axis] *= 1000
    scan.write(tmp_path / "scan.ply")
    assert "1000 for millimetres" in predict_scan("geometry")[2]
    in_millimetres = json.loads(predict_scan("geometry", "--depth-scale", 1000)[1])
    assert in_millimetres["probabilities"] == pytest.approx(in_metres["probabilities"], abs=0.01)


def test_unreadable_capture_is_reported_and_the_others_are_classified(trained_project, patch_paths, tmp_path, run_cli):
    directory = shutil.copytree(patch_paths[0].parent, tmp_path / "captures")
    (directory / "01_depth.png").write_bytes(b"")
    status, output, errors = run_cli(
        "predict", trained_project / paths.get_model_path("texture"), directory, "--fov", 14.25
    )
    assert (status, output.count("\n"), output[:3]) == (1, 1, "00:")
    assert "01_depth.png cannot be read" in errors


def test_missing_intrinsics_are_refused(trained_project, patch_paths, tmp_path, run_cli):
    copies = [shutil.copy(path, tmp_path) for path in patch_paths]
    status, _, errors = run_cli("predict", trained_project / paths.get_model_path("texture"), *copies)
    assert status == 1
    assert "has no camera intrinsics" in errors
