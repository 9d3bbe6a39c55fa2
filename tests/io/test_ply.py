import pytest

from matfuse.errors import MatfuseError
from matfuse.io.ply import read_ply


def test_point_limit_is_checked_before_the_body_is_parsed(tmp_path):
    (tmp_path / "scan.ply").write_text("ply\nformat ascii 1.0\nelement vertex 30000000\nproperty float x\nend_header\n")
    with pytest.raises(MatfuseError, match="30,000,000 points, past the limit"):
        read_ply(tmp_path / "scan.ply")
