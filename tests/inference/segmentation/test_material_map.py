import numpy as np
import pytest

from matfuse.errors import MatfuseError
from matfuse.inference.segmentation.areas import measure_depth
from matfuse.inference.segmentation.labels import UNKNOWN
from matfuse.inference.segmentation.material_map import create_material_map
from matfuse.inference.segmentation.windows import label_by_windows
from matfuse.io.frames import create_frame
from matfuse.structures.distortion import Distortion
from matfuse.structures.intrinsics import Intrinsics

PLANE_AREA = 3.2 * 2.4  # Of the plane at 2 m that a focal length of 400 sees in 640x480 pixels.


def create_scene(scale=1, slope=0.0, edit_depth=lambda depth: depth, distortion=None):
    """Return a frame of red beside blue along a slanted line, on a plane at 2 m, and its true labels."""
    width, height = 640 * scale, 480 * scale
    intrinsics = Intrinsics(400 * scale, 400 * scale, (width - 1) / 2, (height - 1) / 2, width, height, distortion)
    rays = intrinsics.compute_rays((height, width))
    labels = (rays[..., 0] + 0.4 * rays[..., 1] > 0.09).astype(int)
    color = np.array([[170, 70, 60], [70, 90, 150]])[labels] + np.random.default_rng(0).integers(-25, 25, rays.shape)
    return create_frame(color, edit_depth(2 / (1 - slope * rays[..., 1])), intrinsics), labels


def classify_by_color(patches):
    """Return the fractions of each window's red and blue pixels."""
    blue = np.array([(patch.color[..., 2] > patch.color[..., 0]).mean() for patch in patches])
    return np.column_stack([1 - blue, blue])


def compute_map(
    frame, window=100, min_confidence=0, classify=classify_by_color, is_unknown=lambda blue: blue < 0, fast=False
):
    def score_patches(patches):
        probabilities = classify(patches)
        return probabilities, is_unknown(probabilities[:, 1])

    pixel_labels = label_by_windows(frame, window, score_patches, 2, fast)
    return create_material_map(pixel_labels, measure_depth(frame, window), ["red", "blue"], "colour", min_confidence)


def compute_total_area(frame):
    return sum(compute_map(frame).areas.values())


@pytest.mark.parametrize("scale", [1, 2])
def test_boundaries_follow_the_images_edge_at_any_resolution(scale):
    frame, expected = create_scene(scale)
    assert (compute_map(frame, 100 * scale).labels == expected).mean() > 0.995


def test_pixels_below_min_confidence_are_unknown_and_their_area_is_reported():
    frame, expected = create_scene()
    material_map = compute_map(frame, min_confidence=0.8)
    is_unknown = material_map.labels == UNKNOWN
    assert 0.02 < is_unknown.mean() < 0.2
    assert ((material_map.labels == expected) | is_unknown).all()
    assert sum(material_map.shares.values()) == pytest.approx(1 - is_unknown.mean())
    assert material_map.unknown_area == pytest.approx(is_unknown.mean() * PLANE_AREA, rel=0.01)


def test_pixels_in_no_classified_window_are_unknown():
    def classify_only_blue(patches):
        return classify_by_color(patches) * (classify_by_color(patches)[:, 1:] == 1)

    labels = compute_map(create_scene()[0], classify=classify_only_blue).labels
    assert (labels[:, :150] == UNKNOWN).all()
    assert (labels[:, -80:] == 1).all()


def test_unknown_windows_across_a_boundary_still_locate_it():
    frame, expected = create_scene()
    labels = compute_map(frame, is_unknown=lambda blue: (blue > 0.3) & (blue < 0.7)).labels
    assert (labels == expected).mean() > 0.99


def test_pixels_in_only_unknown_windows_are_unknown():
    labels = compute_map(create_scene()[0], is_unknown=lambda blue: blue < 0.5).labels
    assert (labels[:, :150] == UNKNOWN).all()
    assert (labels[:, -80:] == 1).all()


def test_too_many_windows_are_refused():
    with pytest.raises(MatfuseError, match="past the limit"):
        compute_map(create_scene(2)[0], 8)


def test_fast_mode_classifies_only_the_windows_that_tile_the_frame():
    frame, expected = create_scene()
    patch_counts = []

    def count_and_classify(patches):
        patch_counts.append(len(patches))
        return classify_by_color(patches)

    assert (compute_map(frame, classify=count_and_classify, fast=True).labels == expected).mean() > 0.98
    assert sum(patch_counts) == 7 * 5


@pytest.mark.parametrize("slope", [0, 0.8])
def test_area_of_a_plane_is_that_of_the_trapezium_in_view(slope):
    near, far = 2 / (1 + 0.6 * slope), 2 / (1 - 0.6 * slope)
    expected = 0.8 * (near + far) * np.hypot(0.6 * (near + far), far - near)
    assert compute_total_area(create_scene(slope=slope)[0]) == pytest.approx(expected, rel=0.01)


def test_area_under_lens_distortion_is_that_of_the_clouds_triangles():
    frame, _ = create_scene(slope=0.4, distortion=Distortion("fisheye", (0.1, 0, 0, 0)))
    points = frame.compute_points()
    parallelograms = np.cross(np.diff(points, axis=0)[:, 1:], np.diff(points, axis=1)[1:])
    assert compute_total_area(frame) == pytest.approx(np.linalg.norm(parallelograms, axis=2).sum(), rel=0.02)


ROWS, COLUMNS = np.indices((480, 640))
UNIFORM = np.random.default_rng(0).random((480, 640))


@pytest.mark.parametrize(
    ("is_outlier", "distance"),
    [
        (UNIFORM < 0.002, 60),
        (UNIFORM < 0.03, 5 + 70 * UNIFORM.T.reshape(480, 640)),
        (np.hypot(ROWS - 200, COLUMNS - 300) < 25, 60),
        ((ROWS < 45) & (COLUMNS < 45), 60),
        (ROWS < 100, 655.35),
        (COLUMNS < 3, 20),
        (ROWS < 200, 1e10),
    ],
    ids=["sparse", "dense", "blob", "corner", "clipping plane", "border", "sky"],
)
def test_far_outliers_count_as_holes(is_outlier, distance):
    material_map = compute_map(create_scene(edit_depth=lambda depth: np.where(is_outlier, distance, depth))[0])
    assert sum(material_map.areas.values()) == pytest.approx((1 - is_outlier.mean()) * PLANE_AREA, rel=0.01)
    assert material_map.depth_coverage == pytest.approx(1 - is_outlier.mean())
    assert material_map.depth_range == (2, 2)


@pytest.mark.parametrize("distance", [4, 60])
@pytest.mark.parametrize(
    "is_wall", [ROWS < 150, (abs(ROWS - 200) < 60) & (abs(COLUMNS - 300) < 40)], ids=["top", "door"]
)
def test_far_wall_counts(is_wall, distance):
    frame, _ = create_scene(edit_depth=lambda depth: np.where(is_wall, distance, depth))
    expected = PLANE_AREA * (1 + is_wall.mean() * ((distance / 2) ** 2 - 1))
    assert compute_total_area(frame) == pytest.approx(expected, rel=0.03)
