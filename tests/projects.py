"""Helpers that configure tiny projects and run commands in them."""

import subprocess
from pathlib import Path

import numpy as np
from ruamel.yaml import YAML
from scipy.io import savemat

from matfuse.config import read_params
from matfuse.datasets.demo.render import render_capture
from matfuse.pipeline.params import Params
from matfuse.structures.intrinsics import Intrinsics

ROOT = Path(__file__).parent.parent
SHARED_DATA = ROOT.parent / "shared/data"
TINY_BACKBONE = "convnext_atto.d2_in1k"
TINY_PARAMS = {
    "demo.train_surfaces": 3,
    "demo.test_surfaces": 1,
    "demo.patches": 2,
    "runtime.device": "cpu",
    "runtime.precision": "float32",
    "backbone.name": TINY_BACKBONE,
    "backbone.size": 64,
    "extract_2d.views": 2,
    "train_geometry.points": 64,
    "train_baseline.points": 48,
    "evaluate.stress_samples": 4,
    **{f"train_{name}.epochs": 2 for name in ("texture", "geometry", "fusion", "baseline")},
    **{f"train_{name}.folds": 2 for name in ("texture", "geometry", "fusion")},
}


def set_params(directory, changes):
    """Set dotted keys in `directory`'s params.yaml. A missing file is created from the defaults."""
    path = directory / "params.yaml"
    params = read_params(path) if path.exists() else Params().model_dump(mode="json")
    for dotted_key, value in changes.items():
        *section_keys, key = dotted_key.split(".")
        section = params
        for section_key in section_keys:
            section = section[section_key]
        section[key] = value
    directory.mkdir(parents=True, exist_ok=True)
    YAML().dump(params, path)


def run_command(directory, *command, check=True, env=None):
    """Run `command` in `directory` and capture its output. With `check`, a non-zero exit code fails the test."""
    result = subprocess.run([*map(str, command)], cwd=directory, capture_output=True, text=True, env=env)
    assert not check or result.returncode == 0, result.stdout + result.stderr
    return result


def write_geomat(root, classes, train=5, test=2):
    """Write GeoMat's layout: negative depth in an arbitrary unit, with the intrinsics of the uncropped photograph."""
    materials = ["brick", "gravel", "planks", "plaster"]
    camera = Intrinsics(400, 400, 49.5, 49.5, 100, 100)
    for class_index, class_name in enumerate(classes):
        for split, count in (("Train", train), ("Test", test)):
            directory = root / class_name / split
            directory.mkdir(parents=True)
            for index in range(count):
                color, depth = render_capture(materials[class_index % 4], camera, [class_index, count, index], 0)
                fields = {
                    "Class": class_index + 1,
                    "Image": color,
                    "Depth": depth / -300.0,
                    "Extrinsics": np.eye(3, 4),
                    "Intrinsics": np.array([[3300.0, 0, 2100], [0, 3300, 1400], [0, 0, 1]]),
                }
                savemat(directory / f"{class_index + 1:03}_001_MLB_{index:04}_100x100_1.mat", fields)
