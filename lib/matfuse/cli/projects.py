"""Commands that work on a pipeline project."""

from pathlib import Path
from typing import Annotated

from typer import Argument


def create_project(directory: Annotated[Path, Argument(help="The project's directory.")]) -> None:
    """Start a pipeline project, ready for `dvc repro`."""
    from matfuse.pipeline.template import init_project

    init_project(directory)
    print(f"Started a project in {directory}. Run `dvc repro` there.")


def select_preset(name: Annotated[str, Argument(help="A file in presets/, such as paper; or default.")]) -> None:
    """Write the defaults and a preset into params.yaml."""
    from matfuse.pipeline.presets import apply_preset

    apply_preset(name, Path("params.yaml"))
    print("`dvc params diff` shows what changed.")


def compare_runs(
    old: Annotated[str, Argument(help="A commit, branch, tag or experiment.")],
    new: Annotated[str | None, Argument(help="Another one. By default, the workspace.")] = None,
) -> None:
    """Compare two runs' settings and accuracies."""
    from matfuse.evaluation.compare import format_comparison, read_run

    print(format_comparison(read_run(old), read_run(new)))
