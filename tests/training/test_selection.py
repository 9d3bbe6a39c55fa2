import numpy as np
import pytest

from matfuse.training.selection import is_within_standard_errors


@pytest.mark.parametrize(
    ("group_differences", "expected"), [([0.5, -0.4, 0.3, -0.3], True), ([0.1, 0.12, 0.09, 0.1], False)]
)
def test_later_epoch_is_kept_unless_significantly_worse(group_differences, expected):
    lowest_losses = np.ones(8)
    losses = np.stack([lowest_losses, lowest_losses + np.repeat(group_differences, 2)])
    assert is_within_standard_errors(losses, list("aabbccdd")) == expected
