"""COCO's JSON: polygons and run-length encodings for many images."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from matfuse.io.labels.classes import normalize_class_name
from matfuse.io.labels.shapes import Annotation, Shape


def parse_coco(document: dict[str, Any], source: Path) -> list[Annotation]:
    labels = {category["id"]: normalize_class_name(category["name"]) for category in document["categories"]}
    image_ids = {image["id"] for image in document["images"]}
    shapes_by_image: dict[Any, list[Shape]] = defaultdict(list)
    for item in document["annotations"]:
        if item["category_id"] not in labels or item["image_id"] not in image_ids:
            raise ValueError(f"annotation {item.get('id')} has a category_id or an image_id that is not listed")
        if not item.get("segmentation"):
            raise ValueError(f"annotation {item.get('id')} has no segmentation. Export polygons or masks, not boxes")
        shapes_by_image[item["image_id"]] += _parse_segmentation(labels[item["category_id"]], item["segmentation"])
    return [
        Annotation(
            source, image["file_name"], (int(image["height"]), int(image["width"])), shapes_by_image[image["id"]]
        )
        for image in document["images"]
    ]


def _parse_segmentation(label: str, segmentation: Any) -> list[Shape]:
    from pycocotools import mask as coco_mask

    if isinstance(segmentation, list):
        return [Shape(label, "polygon", np.array(polygon, float).reshape(-1, 2)) for polygon in segmentation]
    if isinstance(segmentation["counts"], list):
        segmentation = coco_mask.frPyObjects(segmentation, *segmentation["size"])
    return [Shape(label, "rle", np.zeros((1, 2)), segmentation)]
