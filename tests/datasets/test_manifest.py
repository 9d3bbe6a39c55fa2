import os

import pytest
from captures import write_capture, write_valid_dataset
from projects import ROOT, set_params

from matfuse.config import read_params
from stages import paths
from tools.pipeline import run_stage

DATA_STAGES = {"project", "evaluate_maps"}


@pytest.fixture
def site(tmp_path):
    """A project whose data has a linked class and intrinsics above it, and whose backbone has local weights."""
    root = write_valid_dataset(tmp_path / "site/captures")
    (root / "intrinsics.json").rename(tmp_path / "site/intrinsics.json")
    (root / "train/wood").rename(tmp_path / "disk")
    (root / "train/wood").symlink_to(tmp_path / "disk")
    (tmp_path / "weights.safetensors").write_bytes(b"old")
    set_params(tmp_path, {"data.path": "site/captures", "backbone.weights": "weights.safetensors"})
    return tmp_path


def find_stale_stages(site, change):
    """Return the stages that depend on a manifest that `change` alters."""

    def read_manifests():
        run_stage(site, "manifest")
        return {path.as_posix(): (site / path).read_bytes() for path in (paths.DATA_MANIFEST, paths.WEIGHTS_MANIFEST)}

    before = read_manifests()
    change(site)
    changed = {name for name, content in read_manifests().items() if content != before[name]}
    stages = read_params(ROOT / "dvc.yaml")["stages"]
    assert stages["manifest"]["always_changed"]
    return {name for name, stage in stages.items() if changed & set(stage.get("deps", []))}


def overwrite_keeping_size_and_time(path):
    status = path.stat()
    path.write_bytes(b"new")
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda site: write_capture(site / "disk", "a/2_color.png"), DATA_STAGES),
        (lambda site: (site / "disk/a/1_depth.png").write_bytes(b""), DATA_STAGES),
        (lambda site: (site / "site/intrinsics.json").write_text("{}"), DATA_STAGES),
        (lambda site: (site / "site/camera_info.yaml").write_text("fx: 1"), DATA_STAGES),
        (lambda site: (site / "site/captures/train/stone").mkdir(), DATA_STAGES),
        (lambda site: overwrite_keeping_size_and_time(site / "weights.safetensors"), {"backbone"}),
        (lambda site: (site / "disk/a/1_depth.png").touch(), set()),
        (lambda site: (site / "site/notes.txt").write_text("unrelated"), set()),
    ],
)
def test_exactly_the_stages_that_read_a_changed_file_become_stale(site, change, expected):
    assert find_stale_stages(site, change) == expected
