"""The checks of `tools.gpu_check` pass on correct code and report injected faults."""

import pytest
import safetensors.torch
import torch

from benchmarks import measure, operators
from matfuse.features.pretrained import BackboneSettings, load_pretrained_backbone
from matfuse.ops.backends import numba
from tools import gpu_check

CPU = torch.device("cpu")


def test_operator_checks_pass():
    assert [*gpu_check.check_knn(CPU), *gpu_check.check_networks(CPU)] == []


def test_knn_check_reports_a_wrong_order(monkeypatch):
    search_knn = numba.search_knn
    monkeypatch.setattr(numba, "search_knn", lambda x, k, batch: search_knn(x, k + 1, batch)[:, 1:])
    assert len(list(gpu_check.check_knn(CPU))) == 4


@pytest.mark.parametrize("factor", [1.1, torch.nan])
def test_network_check_reports_a_wrong_gradient(monkeypatch, factor):
    apply_agc = numba.apply_agc

    def apply_faulty_agc(*arguments):
        output = apply_agc(*arguments)
        output.register_hook(lambda gradient: gradient * factor)
        return output

    monkeypatch.setattr(numba, "apply_agc", apply_faulty_agc)
    assert [message.split()[0] for message in gpu_check.check_networks(CPU)] == ["GeometryNet"]


def test_model_check_reports_only_a_faulty_backend(trained_project, monkeypatch):
    assert list(gpu_check.check_model(trained_project, "geometry", CPU, ["tensor"])) == []
    monkeypatch.setattr(torch.Tensor, "index_add", lambda zeros, *arguments: zeros)  # Only `tensor` calls it.
    (message,) = gpu_check.check_model(trained_project, "geometry", CPU, ["fused", "tensor"])
    assert message.startswith("geometry on the tensor back end")


def test_file_check_reports_changed_and_missing_outputs(tmp_path):
    files = {"a/same": "0", "b/same": "0", "a/changed": "1", "b/changed": "2", "b/extra": "3", "b/.scratch/cache": "4"}
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(content)
    messages = gpu_check.check_identical_files(tmp_path / "a", tmp_path / "b")
    assert [message.split()[0] for message in messages] == ["changed", "extra"]


def test_random_weights_load_as_a_backbone(tmp_path):
    path = gpu_check.write_random_weights("convnext_atto.d2_in1k", tmp_path / "weights.safetensors")
    backbone = load_pretrained_backbone(BackboneSettings(name="convnext_atto.d2_in1k", weights=str(path), size=64))
    stem_weight = safetensors.torch.load_file(path)["stem.0.weight"]
    assert torch.equal(next(backbone.parameters()), stem_weight)


def test_table_has_aligned_rows_for_cases_stages_and_maps(trained_project, monkeypatch, capsys):
    monkeypatch.setattr(measure, "_ROUND_COUNT", 1)
    monkeypatch.setitem(measure._ROUND_SECONDS, "cpu", 0)
    monkeypatch.setattr(operators, "_SPATIAL_POINT_COUNTS", {"cpu": [100]})
    monkeypatch.setattr(operators, "_FEATURE_SIZES", {"cpu": []})
    gpu_check.print_table(trained_project, ["knn"], {"fuse": 1.5}, CPU, "fused")
    rows = [line.split("|")[1:-1] for line in capsys.readouterr().out.splitlines()]
    assert len({len(row) for row in rows}) == 1
    assert [row[0].split()[0] for row in rows] == ["case", "---", "kNN,", "stage", "map,"]
    assert rows[3][2] == " 1500 "
