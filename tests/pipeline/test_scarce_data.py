"""Data with too few groups for a test split still gives a model, and no score that leaks."""

import json

import numpy as np
from PIL import Image
from projects import TINY_PARAMS, set_params

import matfuse
from matfuse.datasets.demo.render import render_capture, write_capture, write_intrinsics
from matfuse.models.registry import MAIN_MODELS
from matfuse.structures.intrinsics import Intrinsics
from stages import paths
from tools.pipeline import list_stage_commands, run_stage

CLASSES = ["brick", "gravel", "planks"]
CAMERA = Intrinsics(400, 400, 224.5, 74.5, 450, 150)
LABELS = np.broadcast_to(np.arange(450) // 150, (150, 450))


def render_frame(capture_index):
    """Return a view of the same three surfaces, side by side."""
    colors, depths = zip(*(render_capture(name, CAMERA, [1], capture_index) for name in CLASSES), strict=True)
    return np.choose(LABELS[..., None], colors), np.choose(LABELS, depths)


def write_scribbled_frame(root):
    """The scribble on the planks selects a single window."""
    write_capture(root, "wall", *render_frame(0))
    write_intrinsics(root, CAMERA)
    (root / "classes.txt").write_text("\n".join(CLASSES))
    mask = np.full(LABELS.shape, 255, np.uint8)
    mask[40:110, 45:55], mask[40:110, 220:230], mask[20:30, 420:430] = 0, 1, 2
    Image.fromarray(mask).save(root / "wall_labels.png")


def test_scribbles_on_one_frame_give_a_usable_model_and_no_score(tmp_path, capsys, run_cli):
    write_scribbled_frame(root := tmp_path / "frames")
    set_params(tmp_path, TINY_PARAMS | {"data.path": str(root), "baselines": ["pointnet"]})
    for module, *arguments in list_stage_commands(tmp_path / paths.PARAMS):
        if module != "stages.demo":
            run_stage(tmp_path, module.removeprefix("stages."), *arguments)
    assert "fusion: no score could be measured" in capsys.readouterr().out
    assert "No test score could be measured" in (tmp_path / "report/index.html").read_text()
    expected = dict.fromkeys(["accuracy", "balanced_accuracy", "calibration_error", "validation_accuracy"])
    for name in (*MAIN_MODELS, "pointnet"):
        assert json.loads((tmp_path / f"metrics/{name}.json").read_text()) == expected
    status, output, _ = run_cli("check", root)
    assert (status, "no test score can be measured" in output) == (0, True)

    classifier = matfuse.Classifier.load(tmp_path / paths.get_model_path("fusion"))
    material_map = classifier.map(*render_frame(1), (400, 400, 224.5, 74.5))
    assert (material_map.labels == LABELS).mean() > 0.7
    assert material_map.confidence.max() < 0.999
