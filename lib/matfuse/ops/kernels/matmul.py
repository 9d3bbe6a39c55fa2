"""out = a @ b, for operands that fit in one core's cache.

The AGC kernel multiplies matrices as small as 9x4 by 4x128 millions of times, where a BLAS call costs more than the
arithmetic. Here a tile of `out` stays in registers while the inner dimension is summed. Each step loads one row of `b`
as vectors and broadcasts scalars of `a`, so `a` may have any strides, but the rows of `b` and `out` must be contiguous
and a multiple of LANES long.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import impl_ret_borrowed

from matfuse.ops.kernels.jit import forbid_code_growth, intrinsic, jit_inline, jit_subroutine
from matfuse.ops.kernels.simd import (
    HAS_AVX512,
    LANES,
    emit_broadcast,
    emit_fma,
    emit_maximum,
    fma,
    load,
    make_zero_vector,
    sum_lanes,
)

_ASSIGN, _ADD, _RELU = range(3)
"""Epilogues: out = a @ b, out += a @ b, and out = ReLU(a @ b)."""


@intrinsic(prefer_literal=True)
def _multiply_tile(
    _: Any, a: Any, b: Any, out: Any, row: Any, column: Any, epilogue: Any, row_count: Any, vector_count: Any
) -> Any:
    """Compute out[row : row + row_count, column : column + vector_count * LANES]. The last two are literals."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        vector_type = ir.VectorType(ir.FloatType(), LANES * vector_count.literal_value)
        first_row, first_column, epilogue_value = args[3:6]

        def get_pointer(argument: int, *index: Any) -> Any:
            array_type = signature.args[argument]
            array = context.make_array(array_type)(context, builder, args[argument])
            return cgutils.get_item_pointer(context, builder, array_type, array, index)

        def get_vector_pointer(argument: int, row_index: Any) -> Any:
            return builder.bitcast(get_pointer(argument, row_index, first_column), vector_type.as_pointer())

        rows = [builder.add(first_row, first_row.type(offset)) for offset in range(row_count.literal_value)]
        accumulators = [cgutils.alloca_once_value(builder, vector_type(None)) for _ in rows]
        inner_size = builder.extract_value(context.make_array(a)(context, builder, args[0]).shape, 1)
        with cgutils.for_range(builder, inner_size) as loop:
            right = builder.load(get_vector_pointer(1, loop.index), align=1)
            for row_index, accumulator in zip(rows, accumulators, strict=True):
                left = emit_broadcast(builder, builder.load(get_pointer(0, row_index, loop.index)), vector_type.count)
                builder.store(emit_fma(builder, left, right, builder.load(accumulator)), accumulator)
        for kind in (_ASSIGN, _ADD, _RELU):
            with builder.if_then(builder.icmp_signed("==", epilogue_value, epilogue_value.type(kind))):
                for row_index, accumulator in zip(rows, accumulators, strict=True):
                    value = builder.load(accumulator)
                    target = get_vector_pointer(2, row_index)
                    if kind == _ADD:
                        value = builder.fadd(value, builder.load(target, align=1))
                    if kind == _RELU:
                        value = emit_maximum(builder, value, vector_type(None))
                    builder.store(value, target, align=1)

    return types.void(a, b, out, types.intp, types.intp, types.intp, row_count, vector_count), emit


def _define_strip_product(vector_count: int) -> Any:
    @jit_inline
    def multiply_strips(a: np.ndarray, b: np.ndarray, out: np.ndarray, epilogue: int, column: int) -> int:
        """Compute every whole strip of `vector_count` vectors from `column` on. Return the first remaining column."""
        while column + vector_count * LANES <= b.shape[1]:
            row = 0
            remaining = a.shape[0]
            while remaining >= 6 and remaining != 8:  # 4 + 4 rows are faster than 6 + 1 + 1.
                _multiply_tile(a, b, out, row, column, epilogue, 6, vector_count)
                row += 6
                remaining -= 6
            while remaining >= 4:
                _multiply_tile(a, b, out, row, column, epilogue, 4, vector_count)
                row += 4
                remaining -= 4
            if remaining == 3:
                _multiply_tile(a, b, out, row, column, epilogue, 3, vector_count)
            else:
                for single_row in range(row, row + remaining):
                    _multiply_tile(a, b, out, single_row, column, epilogue, 1, vector_count)
            column += vector_count * LANES
        return column

    return multiply_strips


# Six rows of accumulators take 12 of AVX2's 16 registers at one vector a row, and 24 of AVX-512's 32 at four.
_multiply_by_4, _multiply_by_2, _multiply_by_1 = map(_define_strip_product, (4, 2, 1))


@jit_subroutine
def _multiply_matrices(a: np.ndarray, b: np.ndarray, out: np.ndarray, epilogue: int) -> None:
    forbid_code_growth()
    column = _multiply_by_2(a, b, out, epilogue, _multiply_by_4(a, b, out, epilogue, 0)) if HAS_AVX512 else 0
    _multiply_by_1(a, b, out, epilogue, column)


@intrinsic
def _erase_layout(_: Any, array: Any) -> Any:
    """The same array, typed with arbitrary strides. Numba would compile a function again for each layout."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return impl_ret_borrowed(context, builder, signature.return_type, args[0])

    return array.copy(layout="A")(array), emit


def _define_product(epilogue: int) -> Any:
    @jit_inline
    def multiply(a: np.ndarray, b: np.ndarray, out: np.ndarray) -> None:
        _multiply_matrices(_erase_layout(a), _erase_layout(b), _erase_layout(out), np.int64(epilogue))

    return multiply


matmul = _define_product(_ASSIGN)
matmul_add = _define_product(_ADD)
matmul_relu = _define_product(_RELU)


@jit_inline
def matmul_transposed(a: np.ndarray, b: np.ndarray, out: np.ndarray) -> None:
    """out = a @ b.T, for contiguous rows that are a multiple of LANES long. Three rows of `a` reuse each load."""
    for row0 in range(0, a.shape[0], 3):
        row1, row2 = min(row0 + 1, a.shape[0] - 1), min(row0 + 2, a.shape[0] - 1)
        for column in range(b.shape[0]):
            sum0 = sum1 = sum2 = make_zero_vector()
            for offset in range(0, a.shape[1], LANES):
                right = load(b, (column, offset))
                sum0 = fma(load(a, (row0, offset)), right, sum0)
                sum1 = fma(load(a, (row1, offset)), right, sum1)
                sum2 = fma(load(a, (row2, offset)), right, sum2)
            out[row0, column] = sum_lanes(sum0)
            out[row1, column] = sum_lanes(sum1)
            out[row2, column] = sum_lanes(sum2)
