import re

import pandas as pd

from matfuse.evaluation.compare import Run, format_comparison
from matfuse.evaluation.metrics import read_predictions
from matfuse.io.tables import write_table


def build_predictions(predicted):
    """The actual classes repeat `aaab`."""
    indices = range(len(predicted))
    actual = "aaab" * (len(predicted) // 4)
    return pd.DataFrame({"id": indices, "group": indices, "actual": list(actual), "predicted": list(predicted)})


def test_comparison_lists_only_changed_settings():
    text = format_comparison(Run("old", {"seed": 0, "x": 1}, {}), Run("new", {"seed": 1, "x": 1}, {}))
    assert "| seed | `0` | `1` |" in text
    assert "| x |" not in text


def test_comparison_pairs_samples_by_id():
    old = Run("old", {}, {"fusion": build_predictions("aabb" * 20)})
    new = Run("new", {}, {"fusion": build_predictions("aaab" * 20)[::-1]})
    text = format_comparison(old, new)
    assert re.search(r"fusion \| 75.0% \| 100.0% \| \+25.0 \| \+1\d.\d to \+3\d.\d \| better", text)


def test_comparison_of_different_test_sets_uses_the_shared_samples():
    """The new run adds 40 samples, which it gets wrong, and gives sample 0 another class."""
    new_predictions = build_predictions("aaab" * 20 + "bbba" * 10)
    new_predictions.loc[0, "actual"] = "c"
    old = Run("old", {}, {"fusion": build_predictions("aabb" * 20)})
    text = format_comparison(old, Run("new", {}, {"fusion": new_predictions}))
    assert f"| fusion | {59 / 79:.1%} | 100.0% | +{100 * 20 / 79:.1f} |" in text
    assert "| better, on the 79 shared of 80 and 120 samples |" in text


def test_comparison_gives_no_verdict_without_two_shared_groups():
    predictions = build_predictions("aabb")
    old = Run("old", {}, dict.fromkeys(("texture", "fusion", "dg_v1"), predictions))
    new_predictions = {
        "texture": predictions.assign(id=range(4, 8)),
        "fusion": build_predictions("aaab").assign(group=0),
    }
    text = format_comparison(old, Run("new", {}, new_predictions))
    assert "| texture | 75.0% | 75.0% | - | - | no shared test samples |" in text
    assert "| fusion | 75.0% | 100.0% | +25.0 | - | too few groups |" in text
    assert "| dg_v1 | 75.0% | - | - | - | in one run only |" in text


def test_comparison_gives_no_score_for_a_run_without_a_test_split(tmp_path):
    predictions = build_predictions("aabb")
    write_table(tmp_path / "fusion.csv", [], list(predictions))
    old = Run("old", {}, {"fusion": read_predictions(tmp_path / "fusion.csv")})
    text = format_comparison(old, Run("new", {}, {"fusion": predictions}))
    assert "| fusion | - | 75.0% | - | - | no score without a test split |" in text


def test_comparison_counts_classes_named_like_missing_values(tmp_path):
    predictions = build_predictions("aabb").replace({"a": "None", "b": "NA"})
    write_table(tmp_path / "fusion.csv", predictions.to_dict("records"))
    run = Run("run", {}, {"fusion": read_predictions(tmp_path / "fusion.csv")})
    assert "| fusion | 75.0% | 75.0% | +0.0 |" in format_comparison(run, run)
