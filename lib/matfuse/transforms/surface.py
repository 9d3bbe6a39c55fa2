"""Back-project a patch's depth, and fit a plane to the points."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from matfuse.structures.frame import Frame
from matfuse.transforms.patches import has_depth


@dataclass(frozen=True)
class Surface:
    """`points` (P, P, 3) in camera coordinates. Where `valid` (P, P) is false, they lie on the plane.

    The plane is `normal` . x = `distance`, and its normal points away from the camera.
    """

    points: np.ndarray
    valid: np.ndarray
    normal: np.ndarray
    distance: float
    pixel_width: float  # Metres, at the patch's median depth.

    @cached_property
    def height(self) -> np.ndarray:
        """(P, P): the signed distance from the plane towards the camera, in pixel widths, with holes inpainted."""
        return fill_holes((self.distance - self.points @ self.normal) / np.float32(self.pixel_width), self.valid)

    def compute_rotation(self) -> np.ndarray:
        """(3, 3): the smallest rotation that aligns the plane's normal with the z axis, by Rodrigues' formula."""
        x, y, z = self.normal if self.normal[2] > 0 else -self.normal
        skew = np.array([[0, 0, -x], [0, 0, -y], [x, y, 0]])
        return np.eye(3) + skew + skew @ skew / (1 + z)


def fit_surface(patch: Frame) -> Surface:
    """A patch without usable depth falls back to a fronto-parallel plane at 1 m, with no valid points."""
    rays = patch.intrinsics.compute_rays(patch.depth.shape)
    if not has_depth(patch):
        valid = np.zeros(patch.depth.shape, bool)
        return Surface(rays, valid, np.array([0, 0, 1], np.float32), 1, 1 / patch.intrinsics.fx)
    depths = patch.depth[np.isfinite(patch.depth)]
    median = float(np.median(depths))
    pixel_width = median / patch.intrinsics.fx
    # A few distant outliers would set the cloud's scale and flatten its relief, so they are treated as holes.
    max_deviation = max(10 * float(np.median(np.abs(depths - median))), 0.5 * len(rays) * pixel_width)
    valid = np.abs(patch.depth - median) <= max_deviation
    plane = _fit_plane(rays[valid], patch.depth[valid])
    near = max(median - max_deviation, median / 4)
    far = median + max_deviation
    plane_depth = 1 / np.clip(rays @ plane, 1 / far, 1 / near)
    distance = 1 / float(np.linalg.norm(plane))
    points = (rays * np.where(valid, patch.depth, plane_depth)[..., None]).astype(np.float32)
    return Surface(points, valid, (plane * distance).astype(np.float32), distance, pixel_width)


def _fit_plane(rays: np.ndarray, depths: np.ndarray) -> np.ndarray:
    """Return the n of n . x = 1. Inverse depth is linear in the ray, so this is a Huber regression, solved by IRLS."""
    center = np.array([*rays[:, :2].mean(0, dtype=np.float64), 0])
    design = (rays - center).T.copy()
    target = 1 / depths.astype(np.float64)
    weights = np.ones(len(depths))
    for _ in range(3):
        weighted = design * weights
        plane = np.linalg.lstsq(np.einsum("in,jn", weighted, design), np.einsum("in,n", weighted, target))[0]
        residuals = np.abs(np.einsum("i,in", plane, design) - target)
        threshold = 3 * residuals.mean() + 1e-12
        weights = threshold / np.maximum(residuals, threshold)
    return plane - [0, 0, plane @ center]


def blur_image(image: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(image, (0, 0), sigma, borderType=cv2.BORDER_REFLECT)


def compute_gradients(image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The central differences of `image` (H, W, ...) along x and along y."""
    dy, dx = np.gradient(image, axis=(0, 1))
    return dx, dy


def fill_holes(image: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """Inpaint `image` (H, W) where `valid` is false, by push-pull interpolation on a Gaussian pyramid."""
    masked = (image * valid).astype(np.float32)
    if valid.all() or not valid.any():
        return masked
    weight = cv2.pyrDown(valid.astype(np.float32))
    coarse = fill_holes(cv2.pyrDown(masked) / np.maximum(weight, 1e-6), weight > 0)
    return np.where(valid, image, cv2.pyrUp(coarse, dstsize=image.shape[::-1])).astype(np.float32)
