"""Compare two revisions of a project: the changed settings, and each model's paired difference in accuracy."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from matfuse.config import lowercase_keys
from matfuse.errors import wrap_read_errors
from matfuse.evaluation.metrics import compute_bootstrap_interval, compute_correctness, read_predictions
from matfuse.models.registry import MAIN_MODELS


@dataclass(frozen=True)
class Run:
    name: str
    settings: dict[str, Any]  # By dotted key.
    predictions: dict[str, pd.DataFrame]  # By model name.


def read_run(revision: str | None) -> Run:
    """Read a commit, branch, tag or experiment of the current directory's project. None reads the workspace."""
    from dvc.api import DVCFileSystem
    from dvc.repo import Repo
    from ruamel.yaml import YAML

    with wrap_read_errors(revision or "The workspace", "a run of this project"):
        file_system = DVCFileSystem(Repo.find_root(), rev=revision)
        params = lowercase_keys(YAML(typ="safe").load(file_system.read_bytes("/params.yaml")))
        predictions = {}
        for name in (*MAIN_MODELS, *params["baselines"]):
            if file_system.exists(path := f"/metrics/predictions/{name}.csv"):
                with file_system.open(path) as file:
                    predictions[name] = read_predictions(file)
        if not predictions:
            raise ValueError("it has no metrics/predictions. Run `dvc repro` first")
    return Run(revision or "workspace", pd.json_normalize(params).to_dict("records")[0], predictions)


def format_comparison(old: Run, new: Run) -> str:
    """Return two Markdown tables: the changed settings, and the models' accuracies."""
    return f"{_format_settings(old, new)}\n\n{_format_accuracies(old, new)}"


def _format_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    escaped_rows = ([cell.replace("|", "\\|") for cell in row] for row in (header, ["---"] * len(header), *rows))
    return "\n".join(f"| {' | '.join(row)} |" for row in escaped_rows)


def _format_settings(old: Run, new: Run) -> str:
    rows = [
        [key, f"`{old.settings.get(key)}`", f"`{new.settings.get(key)}`"]
        for key in old.settings | new.settings
        if old.settings.get(key) != new.settings.get(key)
    ]
    return _format_table(["setting", old.name, new.name], rows) if rows else "No setting differs."


def _format_accuracies(old: Run, new: Run) -> str:
    rows = [
        [name, *_compare_predictions(old.predictions.get(name), new.predictions.get(name))]
        for name in old.predictions | new.predictions
    ]
    return _format_table(["model", old.name, new.name, "points", "95% interval", "verdict"], rows)


def _compare_predictions(old: pd.DataFrame | None, new: pd.DataFrame | None) -> list[str]:
    """Return the cells for both accuracies, their paired difference in points, its interval, and the verdict.

    If the runs share any samples, every cell describes only those.
    """
    if old is None or new is None:
        return [_format_accuracy(old), _format_accuracy(new), "-", "-", "in one run only"]
    if old.empty or new.empty:
        return [_format_accuracy(old), _format_accuracy(new), "-", "-", "no score without a test split"]
    shared_old, shared_new = _select_shared_samples(old, new)
    if shared_new.empty:
        return [_format_accuracy(old), _format_accuracy(new), "-", "-", "no shared test samples"]
    difference, interval, verdict = _format_difference(shared_old, shared_new)
    if len(shared_new) < max(len(old), len(new)):
        verdict += f", on the {len(shared_new)} shared of {len(old)} and {len(new)} samples"
    return [_format_accuracy(shared_old), _format_accuracy(shared_new), difference, interval, verdict]


def _select_shared_samples(old: pd.DataFrame, new: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the rows of each table whose id and actual class are in both, in order of id."""
    keys = old[["id", "actual"]].merge(new[["id", "actual"]]).sort_values("id")
    return keys.merge(old, how="left"), keys.merge(new, how="left")


def _format_accuracy(predictions: pd.DataFrame | None) -> str:
    return "-" if predictions is None or predictions.empty else f"{compute_correctness(predictions).mean():.1%}"


def _format_difference(old: pd.DataFrame, new: pd.DataFrame) -> tuple[str, str, str]:
    differences = compute_correctness(new) - compute_correctness(old)
    points = f"{100 * differences.mean():+.1f}"
    if new["group"].nunique() == 1:  # Resampling one group would give an interval of width 0.
        return points, "-", "too few groups"
    low, high = compute_bootstrap_interval(differences, new["group"])
    verdict = "better" if low > 0 else "worse" if high < 0 else "within noise"
    return points, f"{100 * low:+.1f} to {100 * high:+.1f}", verdict
