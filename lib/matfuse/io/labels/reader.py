"""Recognise an annotation file by its content, and read it."""

import json
import re
from pathlib import Path
from xml.etree import ElementTree

from matfuse.errors import wrap_read_errors
from matfuse.io.labels.coco import parse_coco
from matfuse.io.labels.cvat import parse_cvat
from matfuse.io.labels.labelme import parse_labelme
from matfuse.io.labels.shapes import Annotation
from matfuse.io.text import decode_text

ANNOTATION_SUFFIXES = (".json", ".xml")
_MAX_MEGABYTES = 1024
_MARKER = re.compile(r'"(shapes|annotations)"\s*:\s*\[|<annotations[\s>]')


def read_annotations(path: Path) -> list[Annotation]:
    """Return the images' annotations in a LabelMe, COCO or CVAT file, and nothing for any other file."""
    with wrap_read_errors(path, "LabelMe, COCO or CVAT annotations"):
        if path.stat().st_size > _MAX_MEGABYTES << 20:
            raise ValueError(f"it is larger than {_MAX_MEGABYTES} MB. Split it")
        content = path.read_bytes()
        if not _MARKER.search(decode_text(content, "replace")):
            return []
        try:
            if path.suffix.lower() == ".xml":
                return parse_cvat(ElementTree.fromstring(content), path)
            document = json.loads(content)
            if not isinstance(document, dict):
                return []
            if "shapes" in document:
                return parse_labelme(document, path)
            return parse_coco(document, path) if "images" in document else []
        except KeyError as error:
            raise ValueError(f"the key {error} is missing") from None
