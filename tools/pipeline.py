"""Run every stage in this process, for machines without DVC."""

import contextlib
import importlib
import sys
from pathlib import Path
from unittest import mock

from matfuse.config import read_params
from stages import ROOT, paths


def list_stage_commands(params_path: Path) -> list[list[str]]:
    """Each stage's module and arguments, in the order of dvc.yaml, which is topological."""
    commands = []
    for stage in read_params(ROOT / "dvc.yaml")["stages"].values():
        template = stage.get("do", stage)["cmd"].removeprefix("python -m ")
        items = stage.get("foreach", [""])
        if items == "${baselines}":
            items = read_params(params_path)["baselines"]
        commands += [template.replace("${item}", item).split() for item in items]
    return commands


def run_stage(project_directory: Path, name: str, *arguments: str) -> None:
    with contextlib.chdir(project_directory), mock.patch.object(sys, "argv", [name, *arguments]):
        importlib.import_module(f"stages.{name}").main()


def run_pipeline(project_directory: Path) -> None:
    for module, *arguments in list_stage_commands(project_directory / paths.PARAMS):
        run_stage(project_directory, module.removeprefix("stages."), *arguments)


if __name__ == "__main__":
    run_pipeline(Path.cwd())
