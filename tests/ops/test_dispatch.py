import importlib
import inspect
import pkgutil

import pytest
import torch

from matfuse import ops
from matfuse.ops import backends, dispatch, use_backend
from matfuse.ops.backends import numba
from matfuse.ops.products import multiply_transposed


def import_submodules(package):
    return [
        importlib.import_module(f"{package.__name__}.{info.name}") for info in pkgutil.iter_modules(package.__path__)
    ]


@pytest.mark.parametrize("module", import_submodules(backends), ids=lambda module: module.__name__)
def test_each_override_has_the_name_and_signature_of_an_operator(module):
    """A misspelt override would silently leave the operator on the `tensor` back end."""
    operators = {
        name: inspect.signature(function)
        for operator_module in import_submodules(ops)
        for name, function in vars(operator_module).items()
        if inspect.isfunction(function) and hasattr(function, "__wrapped__")
    }
    overrides = {name: inspect.signature(getattr(module, name)) for name in module.__all__}
    assert overrides == {name: signature for name, signature in operators.items() if hasattr(module, name)}


@pytest.mark.parametrize(
    ("name", "dtype", "override_result", "expected"),
    [
        ("fused", torch.float32, torch.tensor(-1), -1),
        ("fused", torch.float32, NotImplemented, 6),
        ("fused", torch.float64, torch.tensor(-1), 6),
        ("tensor", torch.float32, torch.tensor(-1), 6),
    ],
)
def test_override_applies_only_where_it_is_selected_and_implemented(
    monkeypatch, name, dtype, override_result, expected
):
    monkeypatch.setattr(numba, "multiply_transposed", lambda a, b: override_result)
    with use_backend(name):
        assert multiply_transposed(torch.tensor([[2]], dtype=dtype), torch.tensor([[3]], dtype=dtype)) == expected


def test_use_backend_restores_the_selection_after_an_exception():
    with use_backend("tensor"):
        with pytest.raises(KeyError), use_backend("reference"):
            raise KeyError
        assert dispatch.get_backend() == "tensor"


def test_unknown_backend_is_rejected():
    with pytest.raises(ValueError, match="got 'numba'"), use_backend("numba"):
        pass
