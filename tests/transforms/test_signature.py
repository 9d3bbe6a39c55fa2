from itertools import combinations

import cv2
import numpy as np
import pytest

from matfuse.datasets.demo.render import render_capture
from matfuse.structures.intrinsics import Intrinsics
from matfuse.transforms.signature import compute_signature, is_near_duplicate

INTRINSICS = Intrinsics(400, 400, 49.5, 49.5, 100, 100)
EDITS = {
    "jpeg": lambda image: cv2.imdecode(cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 80])[1], 1),
    "darker": lambda image: (0.6 * image).astype(np.uint8),
    "gamma": lambda image: (255 * (image / 255) ** 0.7).astype(np.uint8),
    "shifted": lambda image: np.roll(image, (3, -5), (0, 1)),
    "resized": lambda image: cv2.resize(image, (250, 250), interpolation=cv2.INTER_CUBIC),
}


def count_duplicate_pairs(images):
    return sum(is_near_duplicate(a, b) for a, b in combinations(map(compute_signature, images), 2))


@pytest.mark.parametrize("edit", EDITS)
@pytest.mark.parametrize("label", ["brick", "gravel", "planks"])
def test_edited_copy_is_a_near_duplicate(label, edit):
    image = render_capture(label, INTRINSICS, [1], 0)[0]
    assert count_duplicate_pairs([image, EDITS[edit](image)]) == 1


def test_walls_of_one_brick_pattern_are_not_duplicates():
    assert count_duplicate_pairs([render_capture("brick", INTRINSICS, [seed], 0)[0] for seed in range(80)]) == 0


@pytest.mark.parametrize("noise", [0, 0.5, 3])
def test_plain_surfaces_under_one_vignette_and_caption_are_not_duplicates(noise):
    rng = np.random.default_rng(0)
    vignette = 1 - np.square(np.indices((240, 320)).T / (240, 320) - 0.5).sum(2).T
    images = [
        (level * vignette + rng.normal(0, noise, vignette.shape)).astype(np.uint8) for level in range(150, 230, 7)
    ]
    images = [
        cv2.putText(np.dstack([image] * 3), "2026-03-04 SITE B", (30, 205), 0, 0.8, (0, 0, 0), 2) for image in images
    ]
    assert count_duplicate_pairs(images) == 0
