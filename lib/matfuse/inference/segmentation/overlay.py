"""Draw a material map over its frame."""

from collections.abc import Sequence
from importlib.metadata import distribution

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from matfuse.inference.segmentation.labels import UNKNOWN

_MAX_NAME_LENGTH = 40
# Matplotlib's tab20 with the dark colours first, and its font. Importing it would add 0.3 s to every map.
_COLORS = (
    "1f77b4 ff7f0e 2ca02c d62728 9467bd 8c564b e377c2 7f7f7f bcbd22 17becf "
    "aec7e8 ffbb78 98df8a ff9896 c5b0d5 c49c94 f7b6d2 c7c7c7 dbdb8d 9edae5"
)
_FONT_FILE = "matplotlib/mpl-data/fonts/ttf/DejaVuSans.ttf"


def create_palette() -> np.ndarray:
    """Return (256, 3) uint8: a colour for each label, and black for UNKNOWN."""
    palette = np.resize(np.frombuffer(bytes.fromhex(_COLORS), np.uint8), (256, 3))
    palette[UNKNOWN] = 0
    return palette


def draw_overlay(
    color: np.ndarray, labels: np.ndarray, classes: Sequence[str], unknown_name: str = "unknown"
) -> Image.Image:
    """Return `color` tinted by label, with white boundaries and a legend on the right."""
    palette = create_palette()
    height, width = labels.shape
    line_width = max(2, width // 400)
    tinted = cv2.addWeighted(color, 0.55, palette[labels], 0.45, 0)
    tinted[cv2.morphologyEx(labels, cv2.MORPH_GRADIENT, np.ones((line_width, line_width), np.uint8)) > 0] = 255

    fractions = np.bincount(labels.ravel(), minlength=256) / labels.size
    names = dict(enumerate(classes)) | {UNKNOWN: unknown_name}
    present_labels = [label for label in np.argsort(-fractions, kind="stable") if fractions[label]]
    captions = {label: f"{names[label][:_MAX_NAME_LENGTH]}  {fractions[label]:.1%}" for label in present_labels}
    font_size = 8 * line_width
    font = ImageFont.truetype(str(distribution("matplotlib").locate_file(_FONT_FILE)), font_size)
    legend_width = round(max(map(font.getlength, captions.values()))) + 4 * font_size
    image = Image.new("RGB", (width + legend_width, max(height, (2 * len(captions) + 1) * font_size)), "white")
    image.paste(Image.fromarray(tinted))
    draw = ImageDraw.Draw(image)
    for row, (label, caption) in enumerate(captions.items()):
        left, top = width + font_size, font_size * (2 * row + 1)
        draw.rectangle((left, top, left + font_size, top + font_size), tuple(palette[label]))
        draw.text((left + 1.6 * font_size, top + font_size / 2), caption, "black", font, anchor="lm")
    return image
