"""The names that calibration tools give to distortion models and their coefficients."""

import re
from collections.abc import Mapping

import numpy as np

from matfuse.io.cameras.fields import Fields, normalize_name
from matfuse.structures.distortion import Distortion

DISTORTION_KEY = re.compile(r".*disto.*|dist(coef.*|param.*)?|d|kc|coeffs?|coefficients|radial|tangential")
_VECTOR_KEY = re.compile(r"(lens)?dist(o|ortion)?(coef[a-z]*|param[a-z]*|vector)?|d|kc|coeffs?|coefficients")
_MODEL_KEY = re.compile(r"(distortion|camera|lens|projection)?(model|modeltype|type)")
_RADIAL_KEYS = ("radialdistortion", "radial")
_TANGENTIAL_KEYS = ("tangentialdistortion", "tangential")
_BROWN_KEYS = ("k1", "k2", "p1", "p2", "k3", "k4", "k5", "k6", "s1", "s2", "s3", "s4")
_FISHEYE_KEYS = ("k1", "k2", "k3", "k4")
# Digits are RealSense's enumeration. Its SDK projects with the forward formula in all three Brown-Conrady variants.
_BROWN_MODEL = re.compile(r".*(plumbbob|rational|radtan|radial|opencv|brown|pinhole|perspective).*|[124]")
_FISHEYE_MODEL = re.compile(r".*(fisheye|equidistant|kannala).*|equi|kb4|5")
_UNSUPPORTED_MODEL = re.compile(r".*(thinprism|fisheye62|ftheta|equirect).*|omni|ds|e?ucm|mei|fov|scaramuzza|3")
_REMEDY = "Undistort the images, and give the intrinsics of the result"


def parse_distortion(fields: Fields) -> Distortion | None:
    """Return the distortion that `fields` state, or None for a pinhole. Raise if it cannot be applied."""
    fields = _flatten_sections(fields)
    models = {key: normalize_name(value) for key, value in fields.items() if _MODEL_KEY.fullmatch(key)}
    is_fisheye = any(fields.get_flag(key) for key in ("isfisheye", "fisheye", "fisheyemodel"))
    is_fisheye |= any(map(_FISHEYE_MODEL.fullmatch, models.values()))
    for model in filter(_UNSUPPORTED_MODEL.fullmatch, models.values()):
        raise ValueError(f"its camera model '{model}' is not supported. {_REMEDY}")
    for key in fields.keys() - {*models, *_RADIAL_KEYS, *_TANGENTIAL_KEYS, "undistorted", "isundistorted"}:
        if DISTORTION_KEY.fullmatch(key) and not _VECTOR_KEY.fullmatch(key) and re.search("[1-9]", str(fields[key])):
            raise ValueError(f"it states a distortion under '{key}', which is not supported. {_REMEDY}")
    coefficients = _parse_coefficients(fields, _FISHEYE_KEYS if is_fisheye else _BROWN_KEYS)
    for key, model in models.items() if coefficients.any() and not is_fisheye else ():
        names_device = key.endswith("type") or (key != "distortionmodel" and re.search(r"[a-z].*\d", model))  # D435.
        if not names_device and not _BROWN_MODEL.fullmatch(model):
            raise ValueError(f"its distortion model '{fields[key]}' is not supported. {_REMEDY}")
    return create_distortion(coefficients, is_fisheye)


def create_distortion(coefficients: np.ndarray, is_fisheye: bool) -> Distortion | None:
    """Build a distortion from coefficients in OpenCV's order. Missing ones are zero."""
    count = len(_FISHEYE_KEYS if is_fisheye else _BROWN_KEYS)
    if coefficients[count:].any() or not np.isfinite(coefficients).all():
        raise ValueError(f"expected at most {count} finite distortion coefficients, got {coefficients}. {_REMEDY}")
    if not is_fisheye and not coefficients.any():
        return None
    padded = np.pad(coefficients, (0, count))[:count]
    return Distortion("fisheye" if is_fisheye else "brown", tuple(padded.tolist()))


def _flatten_sections(fields: Fields) -> Fields:
    """Replace each section such as `distortion: {model: ..., k1: ...}` by its fields."""
    flat: dict[str, object] = {}
    for key, value in fields.items():
        is_section = DISTORTION_KEY.fullmatch(key) and isinstance(value, Mapping) and "data" not in Fields(value)
        flat |= Fields(value) if is_section else {key: value}
    return Fields(flat)


def _parse_coefficients(fields: Fields, names: tuple[str, ...]) -> np.ndarray:
    if (vector := fields.get_array(*filter(_VECTOR_KEY.fullmatch, fields))) is not None:
        return vector
    radial, tangential = fields.get_array(*_RADIAL_KEYS), fields.get_array(*_TANGENTIAL_KEYS)
    if radial is not None and names == _BROWN_KEYS:
        tangential = np.zeros(2) if tangential is None else tangential
        return np.concatenate([np.pad(radial, (0, 2))[:2], tangential, radial[2:]])
    if names == _BROWN_KEYS and fields.get_number("k4") and "k5" not in fields:
        # Nerfstudio's k4 multiplies r^8, where OpenCV's is in the denominator.
        raise ValueError(f"it gives k4 without k5 and k6, or without a fisheye camera_model. {_REMEDY}")
    if names == _FISHEYE_KEYS and "k5" in fields:  # CamOdoCal counts from k2.
        names = ("k1", "k2", "k3", "k4", "k5") if "k1" in fields else ("k2", "k3", "k4", "k5")
    return np.array([fields.get_number(name) or 0 for name in names]) if radial is None else radial
