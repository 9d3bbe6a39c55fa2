import json
import shutil

import pytest
from PIL import Image

from matfuse.datasets.demo.render import DemoSettings, write_dataset
from stages import paths


@pytest.fixture
def evaluate(trained_project, run_cli):
    return lambda *arguments: run_cli("evaluate", trained_project / paths.get_model_path("geometry"), *arguments)


@pytest.fixture
def demo(trained_project, tmp_path):
    """A copy of the training data: 8 classes with 3 training groups and 1 test group of 2 captures."""
    return shutil.copytree(trained_project / paths.DEMO, tmp_path / "captures")


@pytest.mark.parametrize("split", ["test", "all"])
def test_metrics_are_the_pipelines_test_metrics_without_the_stored_one(trained_project, evaluate, demo, split):
    expected = json.loads((trained_project / "metrics/geometry.json").read_text())
    del expected["validation_accuracy"]
    assert json.loads(evaluate(demo, "--json", "--split", split)[1]) == pytest.approx(expected, abs=1e-3)


def test_validation_split_of_the_training_data_is_refused(evaluate, demo):
    status, _, errors = evaluate(demo, "--split", "val")
    assert status == 1
    assert "trained on the groups of 16 of the 16 captures" in errors


def test_training_split_is_scored_on_request_and_marked(evaluate, demo):
    _, output, errors = evaluate(demo, "--split", "train")
    assert output.startswith("32 patches (train)")
    assert "says nothing about new surfaces" in errors


@pytest.mark.parametrize("group", ["surface0", "renamed", "."])
def test_reencoded_training_captures_under_test_are_not_scored(evaluate, demo, group):
    target = demo / "test/gravel" / group
    shutil.copytree(demo / "train/gravel/surface0", target, dirs_exist_ok=True)
    for path in target.glob("*.jpg"):
        Image.open(path).point(lambda value: 0.9 * value).save(path, quality=40)
    _, output, errors = evaluate(demo)
    assert output.startswith("16 patches (test)")
    assert "2 of the 18 captures" in errors


@pytest.mark.parametrize(("prefix", "expected"), [("other", "48 patches (all)"), ("surface", "")])
def test_new_captures_are_scored_unless_their_groups_have_training_names(evaluate, tmp_path, prefix, expected):
    write_dataset(tmp_path, DemoSettings(seed=9, train_surfaces=3, test_surfaces=1, patches=2))
    for group in list(tmp_path.glob("train/*/surface*")):
        group.rename(group.with_name(group.name.replace("surface", prefix)))
    shutil.rmtree(tmp_path / "test")
    assert evaluate(tmp_path / "train", "--split", "all")[1].split("\n")[0] == expected
