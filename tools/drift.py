"""Regenerate the metrics from scratch. Fail if dvc.lock is stale, or if a metric changes by more than its tolerance."""

import argparse
import json
import math
import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from dvc.repo import Repo

from matfuse.errors import MatfuseError, exit_on_error
from matfuse.evaluation.compare import format_comparison, read_run
from stages import paths

# Results are bitwise reproducible on one machine. Another machine rounds differently, and training amplifies that.
TOLERANCES = {"accuracy": 0.03, "balanced_accuracy": 0.03, "calibration_error": 0.08, "validation_accuracy": 0.08}
SUMMARY_PATH = Path("comparison.md")
Metrics = dict[str, dict[str, float | None]]


def find_stale_stages() -> list[str]:
    """The stages whose code, params or committed outputs differ from dvc.lock."""
    with Repo() as repo, repo.lock:
        for stage in repo.index.stages:
            stage.always_changed = False  # In memory only, so that such a stage too is judged by its hashes.
        return [stage.addressing for stage in repo.index.stages if stage.changed(allow_missing=True)]


def rerun_stages(stage_names: Sequence[str]) -> None:
    """Rerun `stage_names`, or if it is empty the whole pipeline, without DVC's run cache or the feature cache."""
    targets = ["--single-item", *stage_names] if stage_names else []
    command = [sys.executable, "-m", "dvc", "repro", "--force", "--no-run-cache", *targets]
    if exit_code := subprocess.call(command, env=os.environ | {"MATFUSE_CACHE_MB": "0"}):
        raise MatfuseError(f"`dvc repro` failed with exit code {exit_code}.")


def read_metrics() -> Metrics:
    return {path.stem: json.loads(path.read_bytes()) for path in sorted(paths.METRICS.glob("*.json"))}


def find_metric_drift(recorded: Metrics, regenerated: Metrics) -> Iterator[str]:
    """Yield a message for each metric that is new, NaN, outside its tolerance, or null in only one of the two."""
    for model, metrics in regenerated.items():
        for key, value in metrics.items():
            recorded_value = recorded.get(model, {}).get(key, math.nan)
            if value is None or recorded_value is None:
                if value != recorded_value:
                    yield f"{model}: {key} is {json.dumps(value)}, but {json.dumps(recorded_value)} is recorded."
            elif not abs(value - recorded_value) <= TOLERANCES[key]:
                yield f"{model}: {key} is {value}, not within {TOLERANCES[key]} of the recorded {recorded_value}."


def format_summary(errors: Sequence[str], base_revision: str) -> str:
    verdict = [f"- {error}" for error in errors] or ["The regenerated metrics match the recorded ones."]
    comparison = format_comparison(read_run(base_revision), read_run(None))
    return "\n".join(["## Metrics", "", *verdict, "", comparison, ""])


@exit_on_error()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stages", nargs="*", metavar="stage", help="rerun only these stages (default: all)")
    parser.add_argument("--base", default="HEAD", help=f"the revision that {SUMMARY_PATH} compares with")
    arguments = parser.parse_args()
    recorded = read_metrics()
    errors = []
    if stale_stages := find_stale_stages():
        errors.append(f"dvc.lock is stale for {', '.join(stale_stages)}.")
    rerun_stages(arguments.stages)
    errors += find_metric_drift(recorded, read_metrics())
    summary = format_summary(errors, arguments.base)
    SUMMARY_PATH.write_text(summary, encoding="utf-8")
    print(summary)
    if errors:
        raise MatfuseError("The metrics have drifted. Run `dvc repro`, and commit dvc.lock and metrics/.")


if __name__ == "__main__":
    main()
