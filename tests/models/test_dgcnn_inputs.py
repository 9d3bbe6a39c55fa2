import numpy as np
import pytest

from matfuse.models.baseline import BaselineSettings
from matfuse.models.dgcnn import prepare_inputs


@pytest.mark.parametrize(("options", "expected"), [({}, [30, 40]), ({"normalize_image": True}, [0.6, 0.8])])
def test_image_features_are_normalized_only_on_request(options, expected):
    record = {
        "pos": np.zeros((16, 3), np.float32),
        "pixel": np.zeros((16, 2), np.uint8),
        "grid": np.tile(np.float16([30, 40]), (2, 2, 1)),
    }
    image = prepare_inputs(BaselineSettings(**options), record, None)["image"]
    assert image == pytest.approx(np.tile(expected, (1, 2, 2, 1)))
