"""A mock CUDA device, which enforces PyTorch's placement rules on a machine that has no GPU.

Tensors stay in host memory and are computed by the CPU's kernels. A flag on a storage marks it as device memory: its
tensors report `cuda`, cannot be combined with host tensors, and cannot be read by NumPy. Autocast applies the CPU's
policy. The mock shows nothing about speed, device memory or the results of CUDA's kernels.
"""

from contextlib import ExitStack, contextmanager
from types import SimpleNamespace
from unittest import mock

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from matfuse.runtime import context, device

_CUDA = torch.device("cuda", 0)
_ATTRIBUTES = {
    Tensor.device.__get__: _CUDA,
    Tensor.is_cuda.__get__: True,
    Tensor.is_cpu.__get__: False,
}
# The result is on the device of the first argument, wherever the others are.
_CROSS_DEVICE_FUNCTIONS = {"copy_", "view_as", "expand_as", "reshape_as", "_has_compatible_shallow_copy_type"}


def is_on_device(tensor):
    return getattr(tensor.untyped_storage(), "is_mock_cuda", False)


def _mark_outputs(outputs):
    for tensor in tree_leaves(outputs):
        if isinstance(tensor, Tensor):
            tensor.untyped_storage().is_mock_cuda = True
    return outputs


def _move_tensor(tensor, to_device):
    if is_on_device(tensor) == to_device:
        return tensor
    return _mark_outputs(tensor.clone()) if to_device else tensor.clone()


def _convert_tensor(tensor, *args, copy=False, **kwargs):
    """`Tensor.to`."""
    target, dtype, _, memory_format = torch._C._nn._parse_to(*args, **kwargs)
    if args and isinstance(args[0], Tensor):
        to_device = is_on_device(args[0])
    else:
        to_device = is_on_device(tensor) if target is None else target.type == "cuda"
    target = "cpu" if to_device else target
    converted = tensor.to(target, dtype, copy=copy, memory_format=memory_format or torch.preserve_format)
    if to_device and is_on_device(tensor):
        return _mark_outputs(converted)
    return _move_tensor(converted, to_device)


def _check_placement(name, args, tensors):
    """Scalars and the indices of a device tensor may be on the host, as may a value that is assigned to a slice."""
    if name in ("__getitem__", "__setitem__"):
        indices = [index for index in tree_leaves(args[1]) if isinstance(index, Tensor)]
        if is_on_device(args[0]):
            is_valid = name == "__getitem__" or not indices or not _is_host_array(args[2])
        else:
            is_valid = not any(is_on_device(index) and index.ndim for index in indices)
            is_valid &= name == "__getitem__" or not indices or not _is_device_tensor(args[2])
    else:
        writes_to_host = name.endswith("_") and not name.endswith("__") and not is_on_device(tensors[0])
        is_valid = not writes_to_host and not any(map(_is_host_array, tensors))
    if not is_valid:
        raise RuntimeError(f"{name} expected all tensors to be on the same device, but found cuda:0 and cpu")


def _is_host_array(value):
    return isinstance(value, Tensor) and value.ndim > 0 and not is_on_device(value)


def _is_device_tensor(value):
    return isinstance(value, Tensor) and is_on_device(value)


class MockGpu(TorchFunctionMode):
    """`device_call_count` counts the calls that had a device tensor as an argument."""

    device_call_count = 0

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        name = function.__name__
        if function is Tensor.to:
            return _convert_tensor(*args, **kwargs)
        if function in (Tensor.cpu, Tensor.cuda):
            return _move_tensor(args[0], function is Tensor.cuda)
        if kwargs.get("device") is not None and name != "_parse_to":
            if torch.device(kwargs["device"]).type != "cuda":
                return function(*args, **kwargs)
            return _move_tensor(function(*args, **kwargs | {"device": "cpu"}), to_device=True)
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, Tensor)]
        if name in ("__set__", "_parse_to") or not any(map(is_on_device, tensors)):
            return function(*args, **kwargs)
        self.device_call_count += 1
        if function in _ATTRIBUTES:
            return _ATTRIBUTES[function]
        if name in ("numpy", "__array__"):
            raise TypeError("can't convert cuda:0 device type tensor to numpy")
        if name not in _CROSS_DEVICE_FUNCTIONS:
            _check_placement(name, args, tensors)
        result = function(*args, **kwargs)
        follows_first = name in _CROSS_DEVICE_FUNCTIONS or name == "__getitem__"
        return result if follows_first and not is_on_device(args[0]) else _mark_outputs(result)


class _TorchWithGpu:
    """Replaces `torch` in the modules that detect the device. PyTorch itself would call the driver if it found one."""

    cuda = SimpleNamespace(
        is_available=lambda: True, is_bf16_supported=lambda including_emulation: True, get_device_name=lambda _: "mock"
    )

    def __getattr__(self, name):
        return getattr(torch, name)


class _CpuAutocast(torch.autocast):
    def __init__(self, device_type, *args, **kwargs):
        super().__init__("cpu", *args, **kwargs)


@contextmanager
def use_mock_gpu():
    with ExitStack() as stack:
        for module in (context, device):
            stack.enter_context(mock.patch.object(module, "torch", _TorchWithGpu()))
        stack.enter_context(mock.patch.object(torch, "autocast", _CpuAutocast))
        stack.enter_context(mock.patch.dict("os.environ", MATFUSE_WORKERS="0"))
        yield stack.enter_context(MockGpu())
