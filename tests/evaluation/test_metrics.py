import numpy as np
import pandas as pd
import pytest

from matfuse.evaluation.metrics import (
    build_prediction_table,
    compute_bootstrap_interval,
    compute_metrics,
    read_predictions,
)
from matfuse.io.tables import write_table
from matfuse.structures.sample import Sample
from tools.drift import find_metric_drift


def test_metrics_match_a_worked_example():
    predictions = pd.DataFrame(
        {"actual": list("aaab"), "predicted": list("aabb"), "confidence": [0.95, 0.95, 0.65, 0.65]}
    )
    assert compute_metrics(predictions) == {"accuracy": 0.75, "balanced_accuracy": 0.8333, "calibration_error": 0.1}


def test_bootstrap_interval_is_binomial_for_independent_samples_and_wider_for_groups():
    values = pd.Series([1.0] * 200 + [0.0] * 200)
    indices = pd.Series(range(400))
    assert compute_bootstrap_interval(values, indices) == pytest.approx((0.451, 0.549), abs=0.01)
    assert compute_bootstrap_interval(values, indices // 40) == pytest.approx((0.2, 0.8), abs=0.01)


@pytest.mark.parametrize(
    "names",
    [
        ["None", "NA", "null", "nan", "NaN", "N/A", "#N/A", "<NA>", "-nan"],
        ["1", "01", "1.0", "1e0", "+1", "-1", "inf"],
        ["True", "False", "TRUE"],
        ["a,b", '"a"', "'a", "''", "=1+1", "@a", "$a$", "_a", " a ", "a\nb", "a\rb", "béton", "砖"],
    ],
)
def test_names_round_trip_through_a_predictions_file(tmp_path, names):
    samples = [Sample(name, "test", name, name) for name in names]
    predictions = build_prediction_table(samples, names, np.eye(len(names)), np.ones(len(names), bool))
    write_table(tmp_path / "predictions.csv", predictions.to_dict("records"))
    restored = read_predictions(tmp_path / "predictions.csv")
    assert restored.to_numpy().tolist() == [[name, name, name, name, 1.0, True] for name in names]
    assert compute_metrics(restored)["balanced_accuracy"] == 1


@pytest.mark.parametrize(("recorded", "regenerated", "expected"), [(None, None, 0), (None, 0.9, 1), (0.9, None, 1)])
def test_unmeasured_metric_matches_only_an_unmeasured_one(recorded, regenerated, expected):
    messages = find_metric_drift({"fusion": {"accuracy": recorded}}, {"fusion": {"accuracy": regenerated}})
    assert len(list(messages)) == expected


def test_metric_has_drifted_only_beyond_its_tolerance():
    recorded = {"fusion": {"accuracy": 0.9, "calibration_error": 0.1}}
    within_tolerance = {"fusion": {"accuracy": 0.88, "calibration_error": 0.1}}
    beyond_tolerance = {"fusion": {"accuracy": 0.85, "calibration_error": float("nan")}}
    assert list(find_metric_drift(recorded, within_tolerance)) == []
    assert len(list(find_metric_drift(recorded, beyond_tolerance))) == 2
