import numpy as np
import torch

from matfuse.transforms.views import VIEW_COUNT, expand_views


def test_views_match_numpy_flips_and_rotations():
    images = np.arange(2 * 4 * 4 * 3, dtype=np.uint8).reshape(2, 4, 4, 3)
    expected = [np.rot90(view, angle) for image in images for angle in range(4) for view in (image, np.fliplr(image))]
    np.testing.assert_array_equal(expand_views(torch.from_numpy(images), VIEW_COUNT), expected)
