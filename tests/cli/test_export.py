import json

import numpy as np
import pytest

from matfuse import Classifier
from matfuse.datasets.demo.render import render_scene
from matfuse.inference import export
from matfuse.inference.segmentation.labels import UNKNOWN

onnxruntime = pytest.importorskip("onnxruntime")


@pytest.mark.slow
def test_graph_maps_a_new_image_like_the_model_without_depth(trained_project, run_cli, tmp_path):
    model, output = trained_project / "models/fusion.safetensors", tmp_path / "model.onnx"
    assert run_cli("export", model, "-o", output, "--size", "400x300", "--fov", 45)[0] == 0
    image = render_scene(3)[0][100:400, 100:500].copy()
    image[:150, :150] = np.random.default_rng(0).integers(256, size=(150, 150, 3))
    expected = Classifier.load(model).map(image, None, 45)
    session = onnxruntime.InferenceSession(output)
    probabilities, is_unknown = session.run(["probabilities", "unknown"], {"image": image})
    assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == expected.classes
    assert 0 < is_unknown.mean() < 1
    assert (np.where(is_unknown, UNKNOWN, probabilities.argmax(2)) == expected.labels).mean() > 0.995
    assert b"site-packages" not in output.read_bytes()


@pytest.mark.slow
def test_graph_that_differs_is_not_written(trained_project, run_cli, tmp_path, monkeypatch):
    monkeypatch.setattr(export, "_create_patch_matrix", lambda window: np.zeros((100, window), np.float32))
    output = tmp_path / "model.onnx"
    code, _, error = run_cli("export", trained_project / "models/texture.safetensors", "-o", output, "--size", "64x48")
    assert (code, output.exists()) == (1, False)
    assert "probabilities differ" in error


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("geometry", [], "its model, geometry, has no segmenter"),
        ("texture", ["--size", "640"], "--size must be WIDTHxHEIGHT"),
        ("texture", ["--size", "0x0"], "--size must be WIDTHxHEIGHT"),
        ("texture", ["--fov", "200"], "field of view must be in"),
        ("texture", ["--fov", "175"], "past the limit"),
        ("texture", ["-o", "model.safetensors"], "ends in .onnx"),
    ],
)
def test_impossible_export_is_refused(trained_project, run_cli, tmp_path, name, options, cause):
    model = trained_project / f"models/{name}.safetensors"
    code, _, error = run_cli("export", model, "-o", tmp_path / "model.onnx", *options)
    assert (code, list(tmp_path.iterdir())) == (1, [])
    assert cause in error
