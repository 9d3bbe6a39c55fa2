"""Time and peak memory of each stage and command, on 1,200 and 12,000 patches: `python -m benchmarks.scale`.

Training runs for one epoch, and the backbone processes one view of each patch.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from PIL import Image
from ruamel.yaml import YAML

from benchmarks.inputs import SCENE_FIELD_OF_VIEW, SCENE_FILES
from matfuse.models.registry import MAIN_MODELS
from matfuse.pipeline.params import Params
from stages import ROOT, paths
from tools.pipeline import list_stage_commands

_PATCH_COUNTS = (1200, 12_000)
_SCALE_FACTORS = (1, 6)  # Of the demo's 640x480 frame.


def _measure_command(directory: Path, *command: object) -> str:
    """Run `python -m command` and format its time and peak resident memory."""
    arguments = [sys.executable, "-m", *map(str, command)]
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    start = time.perf_counter()
    process = subprocess.Popen(arguments, cwd=directory, env=environment, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"`{' '.join(arguments)}` failed.")
    return f"{time.perf_counter() - start:.1f} s, {usage.ru_maxrss * 1024 / 1e9:.1f} GB"


def _measure_pipeline(directory: Path, patch_count: int) -> dict[str, str]:
    params = Params().model_dump(mode="json")
    params["demo"] |= {"train_surfaces": 7, "test_surfaces": 3, "patches": patch_count // 80}
    params["extract_2d"]["views"] = 1
    for name in MAIN_MODELS:
        params[f"train_{name}"] |= {"epochs": 1, "folds": 0, "refit": False}
    YAML().dump(params, directory / paths.PARAMS)
    commands = {
        " ".join(command).removeprefix("stages."): command for command in list_stage_commands(directory / paths.PARAMS)
    }
    commands["matfuse check"] = ["matfuse", "check", str(paths.DEMO)]
    commands["matfuse predict DIRECTORY"] = ["matfuse", "predict", str(paths.get_model_path("fusion")), str(paths.DEMO)]
    return {name: _measure_command(directory, *command) for name, command in commands.items()}


def _measure_frame_commands(directory: Path, scale_factor: int) -> dict[str, str]:
    for name in SCENE_FILES:
        pixels = np.asarray(Image.open(directory / paths.DEMO_SCENE / name))
        Image.fromarray(pixels.repeat(scale_factor, 0).repeat(scale_factor, 1)).save(directory / name)
    model = paths.get_model_path("fusion")
    frame = (*SCENE_FILES, "--fov", SCENE_FIELD_OF_VIEW)
    commands = {"cloud": (*frame, "-o", "wall.ply"), "predict": (model, *frame), "map": (model, *frame, "-o", "map")}
    return {
        f"matfuse {name}": _measure_command(directory, "matfuse", name, *arguments)
        for name, arguments in commands.items()
    }


def _print_table(columns: Mapping[str, Mapping[str, str]]) -> None:
    print(f"| | {' | '.join(columns)} |\n|{' --- |' * (len(columns) + 1)}")
    for name in next(iter(columns.values())):
        print(f"| `{name}` | {' | '.join(column[name] for column in columns.values())} |")
    print()


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        _print_table({f"{count:,} patches": _measure_pipeline(directory, count) for count in _PATCH_COUNTS})
        _print_table({f"{640 * n}x{480 * n}": _measure_frame_commands(directory, n) for n in _SCALE_FACTORS})


if __name__ == "__main__":
    main()
