import pytest
import torch

from matfuse.features import extraction
from matfuse.io.atomic import write_bytes
from stages import paths
from tools.pipeline import run_stage


def test_interrupted_extraction_resumes_to_the_same_bytes(project, monkeypatch):
    store_path = project / paths.FEATURES_3D
    monkeypatch.setattr(extraction, "BLOCK_SIZE", 16)
    run_stage(project, "extract_3d")
    expected = store_path.read_bytes()
    store_path.unlink()
    block_names = []

    def interrupt_third_write(path, content):
        block_names.append(path.name)
        if len(block_names) == 3:
            raise KeyboardInterrupt
        write_bytes(path, content)

    monkeypatch.setattr(extraction, "write_bytes", interrupt_third_write)
    with pytest.raises(SystemExit):
        run_stage(project, "extract_3d")
    assert not store_path.exists()
    run_stage(project, "extract_3d")
    assert block_names == ["0.block", "1.block", "2.block", "2.block", "3.block"]
    assert store_path.read_bytes() == expected


def test_float16_conversion_saturates():
    assert extraction.to_float16_array(torch.tensor([-1e6, 0.5, 1e6])).tolist() == [-65504, 0.5, 65504]
