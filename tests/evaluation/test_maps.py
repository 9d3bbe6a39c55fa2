import json

import numpy as np
import pytest
from PIL import Image
from projects import TINY_PARAMS, set_params
from sklearn.metrics import jaccard_score

from matfuse.datasets.demo.render import render_capture
from matfuse.evaluation.maps import compute_map_metrics, score_map
from matfuse.inference.segmentation.material_map import MaterialMap
from matfuse.structures.intrinsics import Intrinsics
from stages import paths
from tools.pipeline import run_pipeline

CLASSES = ["brick", "gravel", "planks"]


def score_labels(actual, predicted, pixel_areas, confidence=1):
    confidence = np.broadcast_to(np.float32(confidence), predicted.shape)
    material_map = MaterialMap(predicted, confidence, CLASSES, {}, {}, "colour", pixel_areas, 0, 1, None)
    return score_map(material_map, actual)


def test_metrics_match_scikit_learn_over_the_labeled_pixels():
    actual, predicted = np.random.default_rng(0).choice(np.array([0, 1, 2, 255], np.uint8), (2, 3, 20, 30))
    scores = [score_labels(a, p, np.ones((10, 15))) for a, p in zip(actual, predicted, strict=True)]
    metrics = compute_map_metrics(scores, CLASSES)
    actual, predicted = actual[actual != 255], predicted[actual != 255]
    expected_iou = jaccard_score(actual, predicted, labels=[0, 1, 2], average=None)
    assert list(metrics["iou"].values()) == pytest.approx(expected_iou, abs=1e-4)
    assert metrics["mean_iou"] == pytest.approx(expected_iou.mean(), abs=1e-4)
    assert metrics["pixel_accuracy"] == pytest.approx((actual == predicted).mean(), abs=1e-4)


def test_area_error_sums_each_classs_absolute_error_over_the_labeled_area():
    actual, predicted = np.array([[[0, 0, 1, 1, 255]], [[0, 1, 1, 255, 2]]], np.uint8)
    score = score_labels(actual, predicted, np.array([[1.0, 2, 3, 4, 50]]))
    # Brick has 3 square metres and gets 1. Gravel has 7 and gets 5.
    assert compute_map_metrics([score], CLASSES)["area_error"] == pytest.approx((2 + 2) / 10)


def test_calibration_error_pools_each_bin_over_the_frames_without_unknown_pixels():
    actual = np.array([[0, 0, 0, 255]], np.uint8)
    predictions = np.array([[[0, 0, 255, 0]], [[1, 1, 0, 0]]], np.uint8)
    confidences = [[0.55, 0.95, 0, 0.75], [0.55, 0.95, 0.95, 0.75]]
    scores = [score_labels(actual, p, np.ones((1, 4)), c) for p, c in zip(predictions, confidences, strict=True)]
    expected = (abs(1 - 2 * 0.55) + abs(2 - 3 * 0.95)) / 5
    assert compute_map_metrics(scores, CLASSES)["pixel_calibration_error"] == pytest.approx(expected, abs=1e-4)


def write_labeled_frames(root):
    """Write frames with two of the three classes side by side."""
    root.mkdir()
    (root / "classes.txt").write_text("\n".join(CLASSES))
    (root / "intrinsics.json").write_text('{"fx": 400, "fy": 400, "cx": 149.5, "cy": 49.5}')
    for index in range(8):
        labels = np.broadcast_to((index + (np.arange(300) >= 150)) % 3, (100, 300)).astype(np.uint8)
        layers = [render_capture(name, Intrinsics(400, 400, 149.5, 49.5, 300, 100), [index], 0) for name in CLASSES]
        colors, depths = zip(*layers, strict=True)
        images = {"color": np.choose(labels[..., None], colors), "depth": np.choose(labels, depths), "labels": labels}
        (directory := root / ("test" if index >= 6 else "train")).mkdir(exist_ok=True)
        for role, pixels in images.items():
            Image.fromarray(pixels).save(directory / f"{index}_{role}.png")


def test_pipeline_trains_on_labeled_frames_and_scores_their_maps_as_the_commands_do(tmp_path, run_cli):
    write_labeled_frames(root := tmp_path / "frames")
    set_params(tmp_path, TINY_PARAMS | {"data.path": str(root), "evaluate.stress_samples": 0})
    run_pipeline(tmp_path)
    model = tmp_path / paths.get_model_path("fusion")
    metrics = json.loads((tmp_path / paths.MAP_METRICS).read_text())
    assert metrics.pop("frames") == 2
    assert metrics.items() <= json.loads(run_cli("evaluate", model, root, "--json")[1]).items()
    assert run_cli("map", model, root / "test", "-o", tmp_path / "maps")[0] == 0
    predicted = [np.asarray(Image.open(tmp_path / f"maps/{index}/labels.png")) for index in (6, 7)]
    actual = [np.asarray(Image.open(root / f"test/{index}_labels.png")) for index in (6, 7)]
    assert metrics["pixel_accuracy"] == pytest.approx(np.equal(predicted, actual).mean(), abs=1e-4)
    assert (tmp_path / "report/index.html").read_text().count("data:image/jpeg") == 4
