import pytest
import torch

from matfuse.errors import MatfuseError
from matfuse.runtime import Runtime
from matfuse.runtime.checkpoints import open_checkpoint_directory

RUNTIME = Runtime(torch.device("cpu"), torch.float32)


def test_checkpoints_survive_an_interrupt_until_the_key_changes(tmp_path):
    for key, expected_names in (("a", []), ("a", ["checkpoint"]), ("b", []), ("a", [])):
        with pytest.raises(KeyboardInterrupt), open_checkpoint_directory(tmp_path / "stage", key, RUNTIME) as directory:
            assert [path.name for path in directory.iterdir()] == expected_names
            (directory / "checkpoint").touch()
            raise KeyboardInterrupt


def test_directory_is_locked_during_a_run_and_removed_on_success(tmp_path):
    directory = tmp_path / "stage"
    with open_checkpoint_directory(directory, "a", RUNTIME), pytest.raises(MatfuseError, match="still running"):
        open_checkpoint_directory(directory, "a", RUNTIME).__enter__()
    assert not directory.exists()
