"""Decorators that compile kernels and their subroutines."""

from collections.abc import Callable
from typing import Any

import numba
from numba import extending, types
from numba.core.cpu_options import ParallelOptions

from matfuse.ops.kernels.cache import use_source_hash_locators

intrinsic: Any = extending.intrinsic  # Untyped, because callers omit an intrinsic's first parameter.
_COMMON_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}
# A subroutine is called only from compiled code, so it needs no wrapper. It cannot allocate: without Numba's runtime
# its array views skip the atomic reference counts, for which threads would contend.
_SUBROUTINE_OPTIONS: dict[str, Any] = {"_nrt": False, "no_cpython_wrapper": True}
# Only `prange` loops run in parallel. Parallelising array expressions too would double the compilation time.
# Numba would empty a plain dict on first use, and compile a kernel's second specialisation with the defaults.
_PRANGE_ONLY = ParallelOptions(
    dict.fromkeys(("comprehension", "reduction", "inplace_binop", "setitem", "numpy", "stencil"), False)
)


def _compile(function: Callable[..., Any], **options: Any) -> Any:
    return numba.njit(**_COMMON_OPTIONS, **options)(function)


def _compile_cached(function: Callable[..., Any], **options: Any) -> Any:
    try:
        with use_source_hash_locators():
            return _compile(function, cache=True, **options)
    except RuntimeError:  # No cache directory is writable, so every process compiles.
        return _compile(function, **options)


def jit_subroutine(function: Callable[..., Any]) -> Any:
    return _compile(function, **_SUBROUTINE_OPTIONS, forceinline=False)  # The default is the first caller's value.


def jit_inline(function: Callable[..., Any]) -> Any:
    """A subroutine that LLVM inlines into every caller."""
    return _compile(function, **_SUBROUTINE_OPTIONS, forceinline=True)


def jit_allocator(function: Callable[..., Any]) -> Any:
    """A subroutine that may allocate arrays."""
    return _compile(function, _nrt=True, no_cpython_wrapper=True)


def jit_serial(function: Callable[..., Any]) -> Any:
    """A single-threaded kernel, callable from Python and cached on disk."""
    return _compile_cached(function)


def jit_parallel(function: Callable[..., Any]) -> Any:
    """A kernel with `prange` loops, callable from Python and cached on disk."""
    return _compile_cached(function, parallel=_PRANGE_ONLY)


@intrinsic
def forbid_code_growth(_: Any) -> Any:
    """Keep LLVM from inlining, cloning or unrolling the calling subroutine. Numba has no option for that.

    Numba optimises all the code under a `prange` loop four times, so its size sets the time of the compilation.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.function.attributes.add("noinline")
        builder.function.attributes.add("optsize")

    return types.void(), emit
