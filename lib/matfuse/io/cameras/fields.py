"""Look up values in a parsed camera file, however its tool spells the keys."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np


class NoIntrinsicsError(ValueError):
    """The file describes no camera at all, as opposed to describing one wrongly."""


def normalize_name(name: object) -> str:
    """Return `cameramatrix` for `camera_matrix`, `cameraMatrix` and `Camera Matrix`."""
    return re.sub(r"[\W_]+", "", str(name).lower())


def split_numbers(text: str) -> list[str]:
    return re.findall(r"[^\s,;\[\]()\"']+", text)


class Fields(dict[str, Any]):
    """A mapping's values by normalised key, without the null ones."""

    def __init__(self, mapping: Mapping[Any, Any]) -> None:
        super().__init__()
        for key, value in mapping.items():
            if value is None or (isinstance(value, str) and value.lower() in ("", "~", "null")):
                continue
            name = normalize_name(re.sub(r"(?i)^camera1?\.", "", str(key)))  # ORB-SLAM writes `Camera.fx`.
            if repr(self.setdefault(name, value)) != repr(value):
                raise ValueError(f"it gives two values for '{key}'")

    def find_key(self, *keys: str) -> str | None:
        return next((key for key in keys if key in self), None)

    def get_array(self, *keys: str) -> np.ndarray | None:
        """Return the flattened numbers under the first of `keys` that is present."""
        if (key := self.find_key(*keys)) is None:
            return None
        value = self[key]
        if isinstance(value, Mapping):  # OpenCV and ROS write a matrix as `rows`, `cols` and `data`.
            value = Fields(value).get("data", value)
        try:
            return np.asarray(split_numbers(value) if isinstance(value, str) else value, dtype=float).ravel()
        except (TypeError, ValueError):
            raise ValueError(f"'{key}' must be numeric, got {str(value)[:60]!r}") from None

    def get_number(self, *keys: str) -> float | None:
        if (values := self.get_array(*keys)) is None:
            return None
        if len(values) != 1:
            key = self.find_key(*keys)
            raise ValueError(f"'{key}' must be one number with a decimal point, got {str(self[str(key)])[:60]!r}")
        return values.item()

    def get_flag(self, key: str) -> bool | None:
        if key not in self:
            return None
        if (text := normalize_name(self[key])) not in ("true", "yes", "1", "false", "no", "0"):
            raise ValueError(f"'{key}' must be true or false, got {self[key]!r}")
        return text in ("true", "yes", "1")
