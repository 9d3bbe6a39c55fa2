"""Dtype conversions that never discard precision."""

import torch
from torch import Tensor


def promote_to_float(x: Tensor) -> Tensor:
    """Return `x` in float32, or in float64 if float32 cannot represent every value of its dtype."""
    fits_float32 = x.element_size() < 4 or x.dtype == torch.float32
    return x.to(torch.float32 if fits_float32 else torch.float64)


def widen_to_parameter(x: Tensor, parameter: Tensor, name: str) -> Tensor:
    """Return `x` in the dtype of `parameter`. Raise ValueError, naming it `name`, if that would round its values."""
    if x.dtype == parameter.dtype:
        return x
    if promote_to_float(x[:0]).element_size() > parameter.element_size():
        raise ValueError(
            f"{name} has dtype {x.dtype}, which the layer's {parameter.dtype} parameters cannot represent. "
            f"Centre {name} and convert it to {parameter.dtype}, or convert the layer with .double()."
        )
    return x.to(parameter.dtype)
