"""COLMAP's `cameras.txt`: one line of `ID MODEL WIDTH HEIGHT PARAMS...` for each camera."""

import re

import numpy as np

from matfuse.io.cameras.distortion import create_distortion
from matfuse.structures.camera import Camera
from matfuse.structures.intrinsics import Intrinsics

CAMERA_LINE = re.compile(r"^\s*(\d+)[ \t]+([A-Z]\w+)[ \t]+(\d+)[ \t]+(\d+)[ \t]+(.*)$", re.MULTILINE | re.IGNORECASE)
_PARAMETER_COUNTS = {
    "SIMPLE_PINHOLE": 3, "SIMPLE_RADIAL": 4, "RADIAL": 5, "SIMPLE_RADIAL_FISHEYE": 4, "RADIAL_FISHEYE": 5,
    "PINHOLE": 4, "OPENCV": 8, "FULL_OPENCV": 12, "OPENCV_FISHEYE": 8,
}  # fmt: skip


def parse_colmap(text: str) -> dict[str, Camera]:
    cameras = {}
    for camera_id, model, width, height, values in CAMERA_LINE.findall(text):
        model, parameters = model.upper(), [float(value) for value in values.split()]
        if model not in _PARAMETER_COUNTS:
            raise ValueError(f"its camera model {model} is not supported. Run `colmap image_undistorter`")
        if len(parameters) != _PARAMETER_COUNTS[model]:
            raise ValueError(f"{model} takes {_PARAMETER_COUNTS[model]} parameters, got {len(parameters)}")
        if model.startswith(("SIMPLE", "RADIAL")):
            parameters.insert(0, parameters[0])  # One focal length for both axes.
        fx, fy, cx, cy, *coefficients = parameters
        distortion = create_distortion(np.array(coefficients), model.endswith("FISHEYE"))
        # COLMAP puts the centre of the first pixel at (0.5, 0.5).
        intrinsics = Intrinsics(fx, fy, cx - 0.5, cy - 0.5, int(width), int(height), distortion)
        cameras[f"camera {camera_id}"] = Camera(intrinsics)
    return cameras
