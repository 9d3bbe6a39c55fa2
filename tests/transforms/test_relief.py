import numpy as np
import pytest

from matfuse.transforms.relief import remove_white_noise, render_relief_image
from matfuse.transforms.surface import Surface

ROWS, COLUMNS = np.mgrid[:100, :100].astype(np.float32)
NOISE = np.random.default_rng(0).standard_normal((100, 100), np.float32)


def create_waves(period):
    return np.sin(2 * np.pi * COLUMNS / period) * np.sin(2 * np.pi * ROWS / period)


def create_surface(height):
    points = np.dstack([COLUMNS, ROWS, 400 - height])
    return Surface(points, np.ones((100, 100), bool), np.float32([0, 0, 1]), 400, 1)


@pytest.mark.parametrize("noise_level", [0.1, 1])
def test_denoising_removes_most_of_the_error(noise_level):
    clean = create_waves(12)
    error = remove_white_noise(clean + noise_level * NOISE) - clean
    assert error.std() < 0.5 * noise_level


@pytest.mark.parametrize("clean", [create_waves(12), np.zeros_like(NOISE)], ids=["waves", "flat"])
def test_denoising_preserves_an_image_without_noise(clean):
    np.testing.assert_allclose(remove_white_noise(clean), clean, atol=2e-3)


@pytest.mark.parametrize(("period", "channel"), [(5, 0), (22, 1), (80, 2)])
def test_each_band_responds_most_to_its_own_scale(period, channel):
    image = render_relief_image(create_surface(0.05 * create_waves(period)))
    assert image[20:80, 20:80].std((0, 1)).argmax() == channel


def test_bands_show_sensor_noise_with_less_contrast_than_slopes():
    surface = create_surface(0.06 * NOISE)
    assert render_relief_image(surface, "bands").std() < 0.5 * render_relief_image(surface, "slopes").std()
