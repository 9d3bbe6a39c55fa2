"""A 16-lane vector type for Numba, with which kernels control their register allocation.

LLVM lowers it to one AVX-512 register, two AVX2 registers or four NEON registers. The automatic vectoriser cannot
keep a tile of accumulators in registers across a loop, which the neighbour search and the matrix products need.
Scalar operands are broadcast. Loads and stores run along an array's last axis and check no bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, config
from numba.core.codegen import get_host_cpu_features
from numba.extending import models, overload, register_model
from numba.np.arrayobj import populate_array

from matfuse.ops.kernels.jit import intrinsic, jit_allocator

LANES = 16

_FEATURES_OVERRIDE = config.CPU_FEATURES  # type: ignore[attr-defined]
HAS_AVX512 = "+avx512f" in (get_host_cpu_features() if _FEATURES_OVERRIDE is None else _FEATURES_OVERRIDE)
"""Whether Numba compiles for AVX-512. It selects tile sizes, and follows `NUMBA_CPU_FEATURES` as the cache key does."""

_INT32, _INT64 = ir.IntType(32), ir.IntType(64)
_FLOAT32_BYTES = 4


class Vector(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Vector({dtype})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(manager.lookup(vector.dtype).get_value_type(), LANES))


def emit_broadcast(builder: Any, scalar: Any, lane_count: int = LANES) -> Any:
    vector = builder.insert_element(ir.VectorType(scalar.type, lane_count)(None), scalar, _INT32(0))
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INT32, lane_count)(None))


def emit_fma(builder: Any, a: Any, b: Any, c: Any) -> Any:
    function_type = ir.FunctionType(a.type, [a.type] * 3)
    function = cgutils.get_or_insert_function(builder.module, function_type, f"llvm.fmuladd.v{a.type.count}f32")
    return builder.call(function, [a, b, c])


def emit_maximum(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _emit_minimum(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


def _emit_any_less_equal(builder: Any, a: Any, b: Any) -> Any:
    mask_type = ir.IntType(LANES)
    return builder.icmp_unsigned("!=", builder.bitcast(builder.fcmp_ordered("<=", a, b), mask_type), mask_type(0))


def _emit_where_positive(builder: Any, condition: Any, a: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", condition, condition.type(None)), a, a.type(None))


def _emit_vector_pointer(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """The address of `args[0][args[1]]`, as a pointer to a vector."""
    array_type, index_types = signature.args[:2]
    array = context.make_array(array_type)(context, builder, args[0])
    index = [
        context.cast(builder, value, value_type, types.intp)
        for value, value_type in zip(cgutils.unpack_tuple(builder, args[1]), index_types, strict=True)
    ]
    pointer = cgutils.get_item_pointer(context, builder, array_type, array, index)
    return builder.bitcast(pointer, context.get_value_type(Vector(array_type.dtype)).as_pointer())


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_emit_vector_pointer(context, builder, signature, args), align=1)

    return Vector(array.dtype)(array, index), emit


@intrinsic
def load_partial(_: Any, array: Any, index: Any, count: Any) -> Any:
    """Load the first `count` lanes of float32 values, and set the others to 0 without reading their addresses."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector_type = ir.VectorType(ir.FloatType(), LANES)
        lanes = ir.VectorType(_INT32, LANES)(list(range(LANES)))
        mask = builder.icmp_signed("<", lanes, emit_broadcast(builder, builder.trunc(args[2], _INT32)))
        operands = [_emit_vector_pointer(context, builder, signature, args), _INT32(1), mask, vector_type(None)]
        function_type = ir.FunctionType(vector_type, [operand.type for operand in operands])
        function = cgutils.get_or_insert_function(builder.module, function_type, f"llvm.masked.load.v{LANES}f32.p0")
        return builder.call(function, operands)

    return Vector(types.float32)(array, index, types.intp), emit


@intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _emit_vector_pointer(context, builder, signature, args), align=1)

    return types.void(array, index, value), emit


@intrinsic
def make_zero_vector(_: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return context.get_constant_null(signature.return_type)

    return Vector(types.float32)(), emit


@intrinsic(prefer_literal=True)
def allocate_on_stack(_: Any, row_count: Any) -> Any:
    """An uninitialised (row_count, LANES) float32 array, which LLVM can promote to registers."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        buffer_type = ir.ArrayType(ir.VectorType(ir.FloatType(), LANES), row_count.literal_value)
        buffer = cgutils.alloca_once(builder, buffer_type)
        array = context.make_array(signature.return_type)(context, builder)
        shape = [cgutils.intp_t(row_count.literal_value), cgutils.intp_t(LANES)]
        item_size = cgutils.intp_t(_FLOAT32_BYTES)
        strides = [cgutils.intp_t(_FLOAT32_BYTES * LANES), item_size]
        populate_array(array, builder.bitcast(buffer, array.data.type), shape, strides, item_size, None)
        return array._getvalue()

    return types.Array(types.float32, 2, "C")(row_count), emit


@jit_allocator
def allocate_aligned(shape: tuple[int, ...]) -> np.ndarray:
    """An uninitialised float32 array aligned to 64 bytes. At Numba's 32, a vector load can span two cache lines."""
    size = 1
    for length in shape:
        size *= length
    buffer = np.empty(size + LANES, np.float32)
    start = -np.int64(buffer.ctypes.data) // _FLOAT32_BYTES % LANES
    return buffer[start : start + size].reshape(shape)


def _define_lanewise(emit_operation: Callable[..., Any], return_type: Any = None) -> Any:
    """An intrinsic of two or three operands, at least one of them a vector. It returns that vector type by default."""

    def resolve_types(*operand_types: Any) -> Any:
        vector_type = next(operand_type for operand_type in operand_types if isinstance(operand_type, Vector))

        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            operands = [
                value
                if value_type == vector_type
                else emit_broadcast(builder, context.cast(builder, value, value_type, vector_type.dtype))
                for value, value_type in zip(args, operand_types, strict=True)
            ]
            return emit_operation(builder, *operands)

        return (return_type or vector_type)(*operand_types), emit

    if emit_operation.__code__.co_argcount == 3:  # The builder and two operands.
        return intrinsic(lambda _, a, b: resolve_types(a, b))
    return intrinsic(lambda _, a, b, c: resolve_types(a, b, c))


fma = _define_lanewise(emit_fma)
maximum = _define_lanewise(emit_maximum)
minimum = _define_lanewise(_emit_minimum)
any_less_equal = _define_lanewise(_emit_any_less_equal, types.boolean)
where_positive = _define_lanewise(_emit_where_positive)


def _overload_operator(python_operator: Any, instruction: str) -> None:
    operation = _define_lanewise(lambda builder, a, b: getattr(builder, instruction)(a, b))

    @overload(python_operator, jit_options={"forceinline": True})
    def _(a, b):  # type: ignore[no-untyped-def]  # Numba requires the same signature as the lambda's.
        return (lambda a, b: operation(a, b)) if isinstance(a, Vector) or isinstance(b, Vector) else None


_overload_operator(operator.add, "fadd")
_overload_operator(operator.sub, "fsub")
_overload_operator(operator.mul, "fmul")
_overload_operator(operator.truediv, "fdiv")


@intrinsic
def sum_lanes(_: Any, vector: Any) -> Any:
    """The horizontal sum, as a tree reduction whose order is the same on every CPU."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value = args[0]
        while half := value.type.count // 2:
            low, high = (ir.VectorType(_INT32, half)(list(range(start, start + half))) for start in (0, half))
            value = builder.fadd(builder.shuffle_vector(value, value, low), builder.shuffle_vector(value, value, high))
        return builder.extract_element(value, _INT32(0))

    return vector.dtype(vector), emit


@intrinsic
def make_sort_key(_: Any, distance: Any, index: Any) -> Any:
    """A float64 vector that orders by non-negative float32 `distance`, then by `index`, its low 32 bits."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits_type = ir.VectorType(_INT64, LANES)
        distance_bits = builder.bitcast(args[0], ir.VectorType(_INT32, LANES))
        high = builder.shl(builder.zext(distance_bits, bits_type), bits_type(32))
        # Incrementing the exponent keeps the key of a zero distance from being subnormal.
        low = builder.add(context.cast(builder, args[1], index, types.int64), _INT64(1 << 52))
        return builder.bitcast(builder.add(high, emit_broadcast(builder, low)), ir.VectorType(ir.DoubleType(), LANES))

    return Vector(types.float64)(distance, index), emit
