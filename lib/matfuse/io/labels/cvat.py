"""The XML of "CVAT for images 1.1": the shapes of many images."""

from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from matfuse.io.cameras.fields import split_numbers
from matfuse.io.images import check_size
from matfuse.io.labels.classes import normalize_class_name
from matfuse.io.labels.shapes import Annotation, Shape, create_box, create_ellipse, encode_bitmap


def parse_cvat(root: Element, source: Path) -> list[Annotation]:
    if root.find("track") is not None:
        raise ValueError("it has video tracks. Export it as 'CVAT for images'")
    annotations = []
    for image in root.iter("image"):
        elements = sorted((e for e in image if e.tag != "tag"), key=lambda e: int(e.get("z_order", 0)))
        shape = int(image.attrib["height"]), int(image.attrib["width"])
        annotations.append(Annotation(source, image.attrib["name"], shape, [_parse_shape(e) for e in elements]))
    return annotations


def _parse_shape(element: Element) -> Shape:
    def get_numbers(*keys: str) -> np.ndarray:
        return np.array([number for key in keys for number in split_numbers(element.attrib[key])], float)

    label, degrees = normalize_class_name(element.attrib["label"]), float(element.get("rotation", 0))
    match element.tag:
        case "polygon":
            return Shape(label, "polygon", get_numbers("points").reshape(-1, 2))
        case "polyline":
            return Shape(label, "stroke", get_numbers("points").reshape(-1, 2))
        case "box":
            return create_box(label, get_numbers("xtl", "ytl", "xbr", "ybr").reshape(2, 2), degrees)
        case "ellipse":
            center, radii = get_numbers("cx", "cy"), get_numbers("rx", "ry")
            return create_ellipse(label, np.array([center - radii, center + radii]), degrees)
        case "mask":  # Runs of 0 and 1 in turn, row by row over the mask's own box.
            runs, shape = get_numbers("rle").astype(int), get_numbers("height", "width").astype(int).tolist()
            check_size(f"A mask of '{label}'", shape)
            if runs.sum() != shape[0] * shape[1]:
                raise ValueError(f"the runs of a mask of '{label}' do not add up to {shape[1]}x{shape[0]} pixels")
            bitmap = np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(shape)
            return encode_bitmap(label, bitmap, get_numbers("left", "top"))
        case tag:
            raise ValueError(f"the shape type '{tag}' is not supported. Draw a polygon")
