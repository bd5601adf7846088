"""Vector operations for the compiled kernels.

Left to itself, LLVM handles a row of 50 floats as 32 vectorised and 18 scalar ones. So every dense
row in a kernel is padded with zeros to a multiple of `LANES`, and these operations go through it a
whole vector at a time. They take C-ordered float32 matrices of one width, and check no bounds.
"""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

LANES = 8
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_INT32 = ir.IntType(32)
# Sums may be reordered and fused, but NaN and infinity must survive: they reveal divergence.
_FAST = {"contract", "reassoc", "nsz", "arcp"}


def kernel(function: Callable[..., Any]) -> Any:
    """Compile on first use, and keep the result on disk where there is a place for it."""
    options: dict[str, Any] = {"nogil": True, "fastmath": _FAST, "error_model": "numpy"}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # Neither the installation nor the home folder can be written.
        return numba.njit(**options)(function)


def inlined(function: Callable[..., Any]) -> Any:
    """A small function that only kernels call."""
    return numba.njit(fastmath=_FAST, error_model="numpy", forceinline=True)(function)


def _is_matrix(kind: Any) -> bool:
    return (kind.ndim, kind.layout, kind.dtype) == (2, "C", types.float32)


def _row(context: Any, builder: Any, kind: Any, matrix: Any, index: Any) -> tuple[Any, Any]:
    """A pointer to a row as vectors, and their number."""
    array = context.make_array(kind)(context, builder, matrix)
    width = builder.extract_value(array.shape, 1)
    start = builder.gep(array.data, [builder.mul(index, width)])
    return builder.bitcast(start, _VECTOR.as_pointer()), builder.udiv(width, width.type(LANES))


def _load(builder: Any, row: Any, index: Any) -> Any:
    return builder.load(builder.gep(row, [index]), align=4)


def _multiply_add(builder: Any, a: Any, b: Any, c: Any) -> Any:
    return builder.fadd(builder.fmul(a, b, flags=["contract"]), c, flags=["contract"])


def _shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INT32, LANES)(order))


@intrinsic
def add_scaled(typing: Any, target: Any, i: Any, scale: Any, source: Any, j: Any) -> Any:
    """target[i] += scale * source[j]"""
    if not (_is_matrix(target) and _is_matrix(source)):
        return None

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        into, count = _row(context, builder, target, arguments[0], arguments[1])
        other, _ = _row(context, builder, source, arguments[3], arguments[4])
        first = builder.insert_element(_VECTOR(None), arguments[2], _INT32(0))
        factor = _shuffle(builder, first, [0] * LANES)
        with cgutils.for_range(builder, count) as loop:
            old, new = _load(builder, into, loop.index), _load(builder, other, loop.index)
            total = _multiply_add(builder, factor, new, old)
            builder.store(total, builder.gep(into, [loop.index]), align=4)

    return types.void(target, types.intp, types.float32, source, types.intp), emit


@intrinsic
def dot(typing: Any, left: Any, i: Any, right: Any, j: Any) -> Any:
    """left[i] · right[j]"""
    if not (_is_matrix(left) and _is_matrix(right)):
        return None

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        a, count = _row(context, builder, left, arguments[0], arguments[1])
        b, _ = _row(context, builder, right, arguments[2], arguments[3])
        sums = cgutils.alloca_once(builder, _VECTOR)
        builder.store(_VECTOR(None), sums)
        with cgutils.for_range(builder, count) as loop:
            x, y = _load(builder, a, loop.index), _load(builder, b, loop.index)
            builder.store(_multiply_add(builder, x, y, builder.load(sums)), sums)
        total = builder.load(sums)
        for stride in (4, 2, 1):
            partners = _shuffle(builder, total, [lane ^ stride for lane in range(LANES)])
            total = builder.fadd(total, partners)
        return builder.extract_element(total, _INT32(0))

    return types.float32(left, types.intp, right, types.intp), emit


@intrinsic
def prefetch(typing: Any, matrix: Any, i: Any) -> Any:
    """Ask for matrix[i] to be brought into the cache."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        row, count = _row(context, builder, matrix, arguments[0], arguments[1])
        byte_pointer = ir.IntType(8).as_pointer()
        shape = ir.FunctionType(ir.VoidType(), [byte_pointer, _INT32, _INT32, _INT32])
        hint = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        with cgutils.for_range_slice(builder, count.type(0), count, count.type(2)) as (index, _):
            line = builder.bitcast(builder.gep(row, [index]), byte_pointer)
            builder.call(hint, [line, _INT32(0), _INT32(3), _INT32(1)])

    return types.void(matrix, types.intp), emit


@intrinsic
def _power_of_two(typing: Any, exponent: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        biased = builder.add(builder.fptosi(arguments[0], _INT32), _INT32(127))
        return builder.bitcast(builder.shl(biased, _INT32(23)), ir.FloatType())

    return types.float32(types.float32), emit


@inlined
def exp(x: np.float32) -> np.float32:
    """e^x, with x held to [-60, 60], to five digits, in a form that vectorises.

    e^x = 2^k 2^f with k whole and |f| ≤ 1/2; 2^f is its Taylor series. The lower limit keeps
    products of the result away from subnormal numbers, which are slow.
    """
    f32 = np.float32
    x = f32(-60.0) if x < f32(-60.0) else x
    x = f32(60.0) if x > f32(60.0) else x
    t = x * f32(1.4426950408889634)
    k = np.floor(t + f32(0.5))
    f = t - k
    series = f32(0.00961812911) + f * f32(0.00133335581)
    series = f32(0.0555041087) + f * series
    series = f32(0.240226507) + f * series
    series = f32(0.693147181) + f * series
    return (f32(1.0) + f * series) * _power_of_two(k)
