"""A material for every pixel of a frame."""

from dataclasses import dataclass

import cv2
import numpy as np

from matfuse.inference.segmentation.areas import DepthMeasurements
from matfuse.inference.segmentation.labels import UNKNOWN, PixelLabels


@dataclass(frozen=True)
class MaterialMap:
    """`labels` (H, W) index `classes`, or are UNKNOWN. `confidence` (H, W) is the probability of the label.

    Areas count the pixels that have depth, without far outliers. The two depth fields describe those pixels.
    """

    labels: np.ndarray
    confidence: np.ndarray
    classes: list[str]
    shares: dict[str, float]  # Fractions of all pixels.
    areas: dict[str, float]  # Square metres.
    senses: str
    pixel_areas: np.ndarray  # Square metres, on the depth map's grid.
    unknown_area: float  # Square metres of the pixels that are UNKNOWN.
    depth_coverage: float  # The fraction of all pixels that the areas count.
    depth_range: tuple[float, float] | None  # The least and greatest depth in metres, if there is any.


def create_material_map(
    pixel_labels: PixelLabels, depth: DepthMeasurements, classes: list[str], senses: str, min_confidence: float
) -> MaterialMap:
    """Sum each class's area."""
    labels, confidence = pixel_labels
    labels[(confidence < min_confidence) | (confidence == 0)] = UNKNOWN

    pixel_areas = depth.pixel_areas
    depth_labels = cv2.resize(labels, pixel_areas.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT).astype(np.uint8)
    areas = np.bincount(depth_labels.ravel(), pixel_areas.ravel(), UNKNOWN + 1).tolist()
    fractions = (np.bincount(labels.ravel(), minlength=UNKNOWN + 1) / labels.size).tolist()
    return MaterialMap(
        labels=labels,
        confidence=confidence,
        classes=classes,
        shares=dict(zip(classes, fractions, strict=False)),
        areas=dict(zip(classes, areas, strict=False)),
        senses=senses,
        pixel_areas=pixel_areas,
        unknown_area=areas[UNKNOWN],
        depth_coverage=depth.coverage,
        depth_range=depth.depth_range,
    )
