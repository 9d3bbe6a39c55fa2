from unittest import mock

import pytest
import torch

from matfuse.ops.backends import numba
from matfuse.ops.products import multiply_transposed


@pytest.mark.parametrize("has_avx512", [False, True])
def test_large_product_and_gradients_match_float64(has_avx512, monkeypatch):
    """With AVX-512 the product runs as a convolution, which is valid on any CPU."""
    monkeypatch.setattr(numba, "HAS_AVX512", has_avx512)
    a = torch.randn(130, 700).T.requires_grad_()
    b = torch.randn(200, 130, requires_grad=True)
    grad_output = torch.randn(700, 200)
    with mock.patch.object(torch, "conv2d", wraps=torch.conv2d) as conv2d:
        product = multiply_transposed(a, b)
    actual = [product, *torch.autograd.grad(product, (a, b), grad_output)]

    a, b, grad_output = a.double(), b.double(), grad_output.double()
    expected = [a @ b.T, grad_output @ b, grad_output.T @ a]
    assert conv2d.called == has_avx512
    torch.testing.assert_close(actual, expected, atol=2e-4, rtol=1e-4, check_dtype=False)
