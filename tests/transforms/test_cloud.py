import numpy as np
import pytest
from walls import CAMERA, COLOR, NORMAL, make_dense_cloud, render_wall_depth

from matfuse.structures.frame import Frame
from matfuse.transforms.cloud import compute_cell_positions, transform_points
from matfuse.transforms.surface import fit_surface


def test_slanted_plane_is_fitted_and_rotated_to_zero_height():
    surface = fit_surface(Frame(COLOR, render_wall_depth(), CAMERA))
    np.testing.assert_allclose([*surface.normal, surface.distance], [*NORMAL, 2], atol=1e-4)
    pos = make_dense_cloud(render_wall_depth())["pos"]
    assert abs(pos[:, 2]).max() < 1e-3
    assert 0.99 < abs(pos).max() < 1


def test_holes_give_no_points():
    """Fault 7 of the published code."""
    depth = render_wall_depth()
    depth[10:30, 40:90] = np.nan
    cloud = make_dense_cloud(depth, frame="camera")
    assert len(cloud["pos"]) == 9000
    assert np.isfinite(depth[cloud["pixel"][:, 1], cloud["pixel"][:, 0]]).all()


def test_cell_positions_are_the_centroids_of_their_pixels():
    """Fault 3 of the published code."""
    depth = render_wall_depth(0.005)
    cloud = make_dense_cloud(depth)
    cells = transform_points(compute_cell_positions(fit_surface(Frame(COLOR, depth, CAMERA)), 10), cloud["to_cloud"])
    cell_indices = cloud["pixel"][:, 1] // 10 * 10 + cloud["pixel"][:, 0] // 10
    np.testing.assert_allclose(cells, [cloud["pos"][cell_indices == index].mean(0) for index in range(100)], atol=1e-4)


def test_cell_without_depth_lies_on_the_plane():
    depth = render_wall_depth()
    depth[:30, :30] = np.nan
    cells = compute_cell_positions(fit_surface(Frame(COLOR, depth, CAMERA)), 10)
    np.testing.assert_allclose(cells @ NORMAL, 2, atol=1e-3)


def test_distant_outliers_do_not_flatten_the_relief():
    depth = render_wall_depth(0.01)
    expected_std = make_dense_cloud(depth)["pos"][:, 2].std()
    depth[::23, ::19] = 79
    assert make_dense_cloud(depth)["pos"][:, 2].std() == pytest.approx(expected_std, rel=0.02)
