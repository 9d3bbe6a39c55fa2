"""Create a pipeline project from the files that the package carries."""

import shutil
import subprocess
from pathlib import Path

import matfuse
from matfuse.config import read_params
from matfuse.errors import MatfuseError
from matfuse.io.atomic import open_atomic_path
from matfuse.models.registry import BASELINES, MAIN_MODELS

PACKAGE_DIRECTORY = Path(matfuse.__file__).parent
TEMPLATE_FILES = (
    "dvc.yaml", "params.yaml", "presets", "stages", "tools", "benchmarks", "Makefile", "constraints.txt",
    "pyproject.toml", ".python-version", "LICENSE",
    ".dvc/config", ".dvc/.gitignore", ".dvcignore", ".gitattributes", ".gitignore",
)  # fmt: skip
_UNTRACKED_OUTPUTS = ("dvc.lock", ".scratch", "comparison.md")


def find_template_root() -> Path:
    """Return the project that holds this library's source, or else the copy of its files in the wheel."""
    project = PACKAGE_DIRECTORY.parent.parent
    return project if (project / "dvc.yaml").exists() else PACKAGE_DIRECTORY.parent / "matfuse_template"


def init_project(directory: Path) -> None:
    """Raise, before writing anything, if the project or its first run would replace a file in `directory`."""
    sources = {name: find_template_root() / name for name in TEMPLATE_FILES}
    sources |= {"lib/matfuse": PACKAGE_DIRECTORY, "README.md": PACKAGE_DIRECTORY / "pipeline/README.md"}
    reserved_names = [*sources, *_list_stage_outputs(sources["dvc.yaml"]), *_UNTRACKED_OUTPUTS]
    if conflicts := [name for name in reserved_names if (directory / name).exists(follow_symlinks=False)]:
        raise MatfuseError(
            f"{directory} already has {conflicts[0]}, which the project would replace. Move it, or give another path."
        )
    for name, source in sources.items():
        with open_atomic_path(directory / name) as target:
            if source.is_dir():
                shutil.copytree(source, target, ignore=shutil.ignore_patterns("__pycache__"))
            else:
                shutil.copyfile(source, target)
    if subprocess.call(["git", "init", "--quiet"], cwd=directory):
        raise MatfuseError(f"`git init` failed in {directory}, and DVC needs a git repository.")


def _list_stage_outputs(pipeline_path: Path) -> list[str]:
    """Return the paths that DVC deletes before it runs a stage, for every model."""
    stages = [stage.get("do", stage) for stage in read_params(pipeline_path)["stages"].values()]
    entries = [entry for stage in stages for kind in ("outs", "metrics", "plots") for entry in stage.get(kind, [])]
    patterns = [entry if isinstance(entry, str) else next(iter(entry)) for entry in entries]
    return [pattern.replace("${item}", model) for pattern in patterns for model in MAIN_MODELS | BASELINES]
