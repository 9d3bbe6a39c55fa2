"""Rejection of unknown patches, and the fallback from noisy depth."""

import json

import numpy as np
import pytest
from PIL import Image, ImageDraw

from matfuse import Classifier
from matfuse.evaluation.metrics import read_predictions
from matfuse.io.store import Store
from matfuse.transforms.corruptions import add_depth_noise
from matfuse.transforms.patches import record_to_frame
from stages import paths

INTRINSICS = (400, 400, 49.5, 49.5)


def draw_text():
    image = Image.new("RGB", (100, 100), "white")
    ImageDraw.Draw(image).multiline_text((2, 0), "The quick brown fox\njumps over the dog\n" * 4, "black")
    return np.asarray(image)


NOISE = np.random.default_rng(0).integers(0, 256, (100, 100, 3), np.uint8)
GRADIENT = np.broadcast_to(np.linspace([255, 0, 0], [0, 0, 255], 100).astype(np.uint8), (100, 100, 3))


@pytest.fixture(scope="module")
def patches(trained_project):
    store = Store(trained_project / paths.PATCHES)
    return [record_to_frame(store.read(sample)) for sample in store.samples if sample.split == "test"]


@pytest.mark.parametrize("name", ["texture", "fusion"])
def test_images_of_no_material_lose_their_label_and_keep_their_probabilities(trained_project, patches, name):
    rejecting = Classifier.load(trained_project / paths.get_model_path(name))
    closed_set = Classifier.load(trained_project / paths.get_model_path(name), reject_unknown=False)
    for color in (NOISE, GRADIENT, draw_text()):
        rejected, labelled = (model.predict(color, patches[0].depth, INTRINSICS) for model in (rejecting, closed_set))
        assert rejected.label is None
        assert labelled.label in closed_set.classes
        assert rejected.probabilities == labelled.probabilities


def test_geometry_rejects_an_unseen_relief(trained_project, patches):
    geometry = Classifier.load(trained_project / paths.get_model_path("geometry"))
    rows, columns = np.mgrid[:100, :100]
    ripples = 2 + 0.05 * np.sin(np.hypot(rows - 50, columns - 50))
    assert geometry.predict(patches[0].color, ripples, INTRINSICS).label is None


@pytest.mark.parametrize("name", ["texture", "geometry", "fusion"])
def test_details_report_that_few_test_patches_are_rejected(trained_project, name):
    details = json.loads((trained_project / f"metrics/details/{name}.json").read_text())
    predictions = read_predictions(trained_project / f"metrics/predictions/{name}.csv")
    assert details["rejected_fraction"] == pytest.approx(predictions["rejected"].mean(), abs=1e-4)
    assert details["rejected_fraction"] < 0.15


def test_map_writes_255_only_where_the_material_is_unknown(trained_project, patches):
    texture = Classifier.load(trained_project / paths.get_model_path("texture"))
    color = np.hstack([NOISE, NOISE, patches[0].color, patches[0].color])
    material_map = texture.map(color, np.full(color.shape[:2], 2.0), (400, 400, 199.5, 49.5), window=100)
    assert (material_map.labels[:, :100] == 255).all()
    assert (material_map.labels[:, 300:] != 255).all()


def test_commands_report_unknown_unless_it_is_switched_off(trained_project, tmp_path, run_cli):
    Image.fromarray(NOISE).save(tmp_path / "color.png")
    Image.fromarray(np.full((100, 100), 2000, np.uint16)).save(tmp_path / "depth.png")
    arguments = (
        trained_project / paths.get_model_path("texture"),
        tmp_path / "color.png",
        tmp_path / "depth.png",
        "--fov",
        14.25,
    )
    assert run_cli("predict", *arguments)[1].startswith("unknown (nearest: ")
    assert json.loads(run_cli("predict", *arguments, "--json")[1])["label"] is None
    assert json.loads(run_cli("predict", *arguments, "--json", "--no-reject-unknown")[1])["label"] is not None
    assert "(unknown)" in run_cli("map", *arguments, "-o", tmp_path / "map")[1]
    assert "(unknown)" not in run_cli("map", *arguments, "-o", tmp_path / "map", "--no-reject-unknown")[1]


def test_fusion_equals_texture_on_noisy_depth(trained_project, patches):
    fusion, texture = (Classifier.load(trained_project / paths.get_model_path(name)) for name in ("fusion", "texture"))
    noisy = [add_depth_noise(patch, np.random.default_rng(0)) for patch in patches[::4]]
    assert fusion.predict_captures([noisy])[0].senses == "colour"
    assert fusion.predict_probabilities(noisy) == pytest.approx(texture.predict_probabilities(noisy), abs=1e-3)
