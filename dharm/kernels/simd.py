"""Vector operations for the compiled kernels.

Left to itself, LLVM handles a row of 50 floats as 32 vectorised and 18 scalar ones. So every dense
row in a kernel is padded with zeros to a multiple of `LANES`, and these operations go through it a
whole vector at a time. They take C-ordered matrices of one width, and check no bounds.
"""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numba
import numba.extending
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types

from dharm.kernels.cache import KernelCache

# Callers leave out an intrinsic's first argument, which its type does not show.
intrinsic: Any = numba.extending.intrinsic

LANES = 8
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_INT32 = ir.IntType(32)
# Sums may be reordered and fused, but NaN and infinity must survive: they reveal divergence.
_FAST = {"contract", "reassoc", "nsz", "arcp"}


def kernel(function: Callable[..., Any]) -> Any:
    """Compile on first use, and keep the result on disk where there is a place for it."""
    compiled: Any = numba.njit(nogil=True, fastmath=_FAST, error_model="numpy")(function)
    with contextlib.suppress(RuntimeError):  # Neither the installation nor the home is writable.
        compiled._cache = KernelCache(function)
    return compiled


def inlined(function: Callable[..., Any]) -> Any:
    """A small function that only kernels call."""
    return numba.njit(fastmath=_FAST, error_model="numpy", forceinline=True)(function)


@contextlib.contextmanager
def short_loop(builder: Any, start: Any, stop: Any, stride: int = 1) -> Iterator[Any]:
    """The body of a loop that runs at least once, in the code being generated.

    It is too short to gain from unrolling, whose extra branches would cost more than its work.
    """
    before, body = builder.block, builder.append_basic_block()
    builder.branch(body)
    builder.position_at_end(body)
    position = builder.phi(stop.type)
    position.add_incoming(start, before)
    yield position
    following = builder.add(position, stop.type(stride))
    position.add_incoming(following, builder.block)
    after = builder.append_basic_block()
    again = builder.cbranch(builder.icmp_signed("<", following, stop), body, after)
    again.set_metadata("llvm.loop", _no_unrolling(builder.module))
    builder.position_at_end(after)


def row_start(context: Any, builder: Any, kind: Any, matrix: Any, index: Any) -> tuple[Any, Any]:
    """The address of matrix[index], and the matrix's width."""
    if (kind.ndim, kind.layout) != (2, "C"):
        raise TypeError(f"a C-ordered matrix is needed, not {kind}")
    array = context.make_array(kind)(context, builder, matrix)
    width = builder.extract_value(array.shape, 1)
    return builder.gep(array.data, [builder.mul(index, width)]), width


class _Row:
    """One row of a matrix, as vectors, in the code being generated."""

    def __init__(self, context: Any, builder: Any, kind: Any, matrix: Any, index: Any) -> None:
        start, width = row_start(context, builder, kind, matrix, index)
        vector = ir.VectorType(context.get_data_type(kind.dtype), LANES)
        self._builder = builder
        self._vectors = builder.bitcast(start, vector.as_pointer())
        self.count = builder.udiv(width, width.type(LANES))

    def positions(self, stride: int = 1) -> contextlib.AbstractContextManager[Any]:
        return short_loop(self._builder, self.count.type(0), self.count, stride)

    def address(self, position: Any) -> Any:
        return self._builder.gep(self._vectors, [position])

    def __getitem__(self, position: Any) -> Any:
        return self._builder.load(self.address(position), align=4)

    def __setitem__(self, position: Any, vector: Any) -> None:
        self._builder.store(vector, self.address(position), align=4)


def _no_unrolling(module: Any) -> Any:
    """LLVM wants a loop's hints in a node whose first member is the node itself."""
    hint = module.add_metadata(["llvm.loop.unroll.disable"])
    node = ir.MDValue(module, [], name=str(len(module.metadata)))
    node.operands = (node, hint)
    return node


def _rows(context: Any, builder: Any, signature: Any, arguments: Any) -> list[_Row]:
    """A row for each pair of arguments (matrix, index)."""
    return [
        _Row(context, builder, kind, arguments[k], arguments[k + 1])
        for k, kind in enumerate(signature.args)
        if isinstance(kind, types.Array)
    ]


def multiply_add(builder: Any, a: Any, b: Any, c: Any) -> Any:
    return builder.fadd(builder.fmul(a, b, flags=["contract"]), c, flags=["contract"])


def shuffle(builder: Any, vector: Any, order: Sequence[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INT32, len(order))(list(order)))


def spread(builder: Any, value: Any, lanes: int = LANES) -> Any:
    return shuffle(builder, builder.insert_element(_VECTOR(None), value, _INT32(0)), [0] * lanes)


def halved(builder: Any, vector: Any) -> Any:
    """The sum of a vector's two halves."""
    lanes = range(vector.type.count)
    halves = lanes[: len(lanes) // 2], lanes[len(lanes) // 2 :]
    return builder.fadd(*(shuffle(builder, vector, half) for half in halves))


def sum_of_lanes(builder: Any, vector: Any) -> Any:
    while vector.type.count > 1:
        vector = halved(builder, vector)
    return builder.extract_element(vector, _INT32(0))


@intrinsic
def copy_row(typing: Any, target: Any, i: Any, source: Any, j: Any) -> Any:
    """target[i] = source[j]"""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        into, other = _rows(context, builder, signature, arguments)
        with into.positions() as k:
            into[k] = other[k]

    return types.void(target, types.intp, source, types.intp), emit


@intrinsic
def add_scaled(typing: Any, target: Any, i: Any, scale: Any, source: Any, j: Any) -> Any:
    """target[i] += scale * source[j]"""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        into, other = _rows(context, builder, signature, arguments)
        factor = spread(builder, arguments[2])
        with into.positions() as k:
            into[k] = multiply_add(builder, factor, other[k], into[k])

    return types.void(target, types.intp, types.float32, source, types.intp), emit


@intrinsic
def add_crosswise(
    typing: Any, scale: Any, a: Any, i: Any, into_a: Any, b: Any, j: Any, into_b: Any
) -> Any:
    """into_a[i] += scale * b[j] and into_b[j] += scale * a[i]: the gradient of a product."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        x, dx, y, dy = (
            _Row(context, builder, signature.args[matrix], arguments[matrix], arguments[index])
            for matrix, index in ((1, 2), (3, 2), (4, 5), (6, 5))
        )
        factor = spread(builder, arguments[0])
        with x.positions() as k:
            left, right = x[k], y[k]
            dx[k] = multiply_add(builder, factor, right, dx[k])
            dy[k] = multiply_add(builder, factor, left, dy[k])

    return types.void(types.float32, a, types.intp, into_a, b, types.intp, into_b), emit


@intrinsic
def blend(
    typing: Any, target: Any, i: Any, a: Any, left: Any, j: Any, b: Any, right: Any, k: Any
) -> Any:
    """target[i] = a * left[j] + b * right[k]"""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        into, x, y = _rows(context, builder, signature, arguments)
        first, second = spread(builder, arguments[2]), spread(builder, arguments[5])
        with into.positions() as v:
            into[v] = multiply_add(builder, first, x[v], builder.fmul(second, y[v]))

    index, real = types.intp, types.float32
    return types.void(target, index, real, left, index, real, right, index), emit


@intrinsic
def dot(typing: Any, left: Any, i: Any, right: Any, j: Any) -> Any:
    """left[i] · right[j]"""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        a, b = _rows(context, builder, signature, arguments)
        sums = cgutils.alloca_once(builder, _VECTOR)
        builder.store(_VECTOR(None), sums)
        with a.positions() as k:
            builder.store(multiply_add(builder, a[k], b[k], builder.load(sums)), sums)
        return sum_of_lanes(builder, builder.load(sums))

    return types.float32(left, types.intp, right, types.intp), emit


@intrinsic
def prefetch(typing: Any, matrix: Any, i: Any) -> Any:
    """Ask for matrix[i] to be brought into the cache."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        (row,) = _rows(context, builder, signature, arguments)
        byte_pointer = ir.IntType(8).as_pointer()
        shape = ir.FunctionType(ir.VoidType(), [byte_pointer, _INT32, _INT32, _INT32])
        hint = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        with row.positions(stride=2) as k:
            line = builder.bitcast(row.address(k), byte_pointer)
            builder.call(hint, [line, _INT32(0), _INT32(3), _INT32(1)])

    return types.void(matrix, types.intp), emit


@intrinsic
def prefer_wide_vectors(typing: Any) -> Any:
    """Let LLVM use AVX-512 for the calling kernel's own loops, which it otherwise avoids."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        # llvmlite's own `add` takes only the attributes that it knows.
        set.add(builder.function.attributes, '"prefer-vector-width"="512"')

    return types.void(), emit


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
