"""LabelMe's JSON: one file for each image."""

import base64
import io
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from matfuse.io.labels.classes import normalize_class_name
from matfuse.io.labels.shapes import Annotation, Shape, create_box, create_ellipse, encode_bitmap


def parse_labelme(document: dict[str, Any], source: Path) -> list[Annotation]:
    shape = int(document["imageHeight"]), int(document["imageWidth"])
    return [Annotation(source, document["imagePath"], shape, [_parse_shape(item) for item in document["shapes"]])]


def _parse_shape(item: dict[str, Any]) -> Shape:
    label = normalize_class_name(item["label"])
    points = np.array(item["points"], float).reshape(-1, 2)
    match item.get("shape_type") or "polygon":
        case "polygon" | "oriented_rectangle":
            return Shape(label, "polygon", points)
        case "rectangle":
            return create_box(label, np.array([points.min(0), points.max(0)]))
        case "circle":
            radius = np.linalg.norm(points[1] - points[0])
            return create_ellipse(label, np.array([points[0] - radius, points[0] + radius]))
        case "line" | "linestrip" | "point":
            return Shape(label, "stroke", points)
        case "mask":
            with Image.open(io.BytesIO(base64.b64decode(item["mask"]))) as image:
                return encode_bitmap(label, np.asarray(image) > 0, points[0])
        case shape_type:
            raise ValueError(f"the shape type '{shape_type}' is not supported. Draw a polygon")
