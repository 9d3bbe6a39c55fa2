import pytest
from projects import ROOT

from matfuse import Classifier
from matfuse.config import read_params
from matfuse.errors import MatfuseError
from matfuse.io.weights import read_weights, write_weights
from matfuse.models.baseline import BaselineSettings
from matfuse.models.definition import Model
from matfuse.models.fields import Modality
from matfuse.models.geometry import GEOMETRY
from matfuse.models.registry import MAIN_MODELS
from stages import paths


def resolve_default_heads(fields):
    model = Model(BaselineSettings, lambda settings: fields, inputs=None, build=None)
    return model.resolve_heads(BaselineSettings(), {})


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        (["color_4"], Modality.COLOR),
        (["relief_1"], Modality.DEPTH),
        (["pos", "grid"], Modality.COLOR | Modality.DEPTH),
    ],
)
def test_default_head_reads_the_modalities_of_the_fields(fields, expected):
    assert resolve_default_heads(fields) == (expected,)


def test_undeclared_field_is_an_error():
    with pytest.raises(MatfuseError, match="'color_histogram' is not declared"):
        resolve_default_heads(["color_histogram"])


def test_color_node_inputs_make_geometry_read_color():
    heads = GEOMETRY.resolve_heads(GEOMETRY.settings(), {"cloud": {"node_inputs": "color"}})
    assert heads == (Modality.COLOR | Modality.DEPTH,)


def test_model_file_with_undeclared_heads_is_an_error(trained_project, tmp_path):
    states, metadata = read_weights(trained_project / paths.get_model_path("geometry"), "model")
    metadata["model"]["temperatures"] *= 3
    write_weights(tmp_path / "model", "model", states, metadata)
    with pytest.raises(MatfuseError, match="has 3 heads, but geometry declares 1"):
        Classifier.load(tmp_path / "model")


def test_dvc_evaluates_every_main_model():
    assert read_params(ROOT / "dvc.yaml")["stages"]["evaluate"]["foreach"] == list(MAIN_MODELS)
