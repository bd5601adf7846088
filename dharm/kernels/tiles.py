"""Products of one sparse row with a dense table, for the compiled kernels.

The sparse row is the entries start … stop − 1 of `rows` and `values`. One dense row takes part in
every entry's work, so it is held in registers, a tile of up to `TILE` columns at a time. There is a
loop for each size of tile, and so no kernel needs compiling again for another number of topics.
"""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types

from dharm.kernels.simd import (
    LANES,
    halved,
    intrinsic,
    multiply_add,
    row_start,
    short_loop,
    spread,
    sum_of_lanes,
)

TILE = 64
WIDE = 2 * LANES  # One AVX-512 register, or several of any other kind.
_SPARSE_ROW = (types.int32, types.float32, "C", "C")


class _Tile:
    """The columns first … first + size − 1, in the code being generated."""

    def __init__(
        self, context: Any, builder: Any, kinds: Any, arguments: Any, first: Any, size: int
    ):
        self._context, self.builder, self.first = context, builder, first
        self._table = kinds[0], arguments[0]
        self._rows, self._values = (
            context.make_array(kinds[k])(context, builder, arguments[k]).data for k in (1, 2)
        )
        self._entries = arguments[3:5]
        self._dense = row_start(context, builder, kinds[5], *arguments[5:7])[0]
        self._pieces = [(offset, min(WIDE, size - offset)) for offset in range(0, size, WIDE)]

    def _addresses(self, row: Any) -> list[Any]:
        builder, start = self.builder, self.builder.gep(row, [self.first])
        return [
            builder.bitcast(
                builder.gep(start, [self.first.type(offset)]),
                ir.VectorType(ir.FloatType(), lanes).as_pointer(),
            )
            for offset, lanes in self._pieces
        ]

    def dense(self) -> list[Any]:
        return self._addresses(self._dense)

    @contextlib.contextmanager
    def entries(self) -> Iterator[tuple[Any, list[Any]]]:
        """A loop's body, given the addresses of an entry's value and of its row of the table."""
        builder = self.builder
        with short_loop(builder, *self._entries) as e:
            index = builder.sext(builder.load(builder.gep(self._rows, [e])), e.type)
            row = row_start(self._context, builder, *self._table, index)[0]
            yield builder.gep(self._values, [e]), self._addresses(row)

    def load(self, addresses: list[Any]) -> list[Any]:
        return [self.builder.load(address, align=4) for address in addresses]

    def store(self, vectors: list[Any], addresses: list[Any]) -> None:
        for vector, address in zip(vectors, addresses, strict=True):
            self.builder.store(vector, address, align=4)

    def add_scaled(self, addresses: list[Any], value: Any, vectors: list[Any]) -> None:
        builder, scale = self.builder, self.builder.load(value)
        sums = [
            multiply_add(builder, spread(builder, scale, vector.type.count), vector, old)
            for vector, old in zip(vectors, self.load(addresses), strict=True)
        ]
        self.store(sums, addresses)


def _by_tiles(work: Callable[[_Tile], None]) -> Any:
    """An intrinsic of (table, rows, values, start, stop, dense, i): `work` on each tile."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        width = row_start(context, builder, signature.args[5], *arguments[5:7])[1]
        with (
            builder.if_then(builder.icmp_signed("<", *arguments[3:5])),
            short_loop(builder, width.type(0), width, TILE) as first,
        ):
            blocks = {size: builder.append_basic_block() for size in range(LANES, TILE + 1, LANES)}
            switch = builder.switch(builder.sub(width, first), blocks[TILE])
            after = builder.append_basic_block()
            for size, block in blocks.items():
                switch.add_case(width.type(size), block)
                builder.position_at_end(block)
                work(_Tile(context, builder, signature.args, arguments, first, size))
                builder.branch(after)
            builder.position_at_end(after)

    def typed(
        typing: Any, table: Any, rows: Any, values: Any, start: Any, stop: Any, dense: Any, i: Any
    ) -> Any:
        if (rows.dtype, values.dtype, rows.layout, values.layout) != _SPARSE_ROW:
            raise TypeError(f"contiguous int32 and float32 are needed, not {rows} and {values}")
        return types.void(table, rows, values, types.intp, types.intp, dense, types.intp), emit

    return intrinsic(typed)


@_by_tiles
def gather(tile: _Tile) -> None:
    """dense[i] += Σ values[e] × table[rows[e]]"""
    before = tile.load(tile.dense())
    sums = [cgutils.alloca_once_value(tile.builder, vector) for vector in before]
    with tile.entries() as (value, row):
        tile.add_scaled(sums, value, tile.load(row))
    tile.store(tile.load(sums), tile.dense())


@_by_tiles
def scatter(tile: _Tile) -> None:
    """table[rows[e]] += values[e] × dense[i]"""
    dense = tile.load(tile.dense())
    with tile.entries() as (value, row):
        tile.add_scaled(row, value, dense)


@_by_tiles
def add_dots(tile: _Tile) -> None:
    """values[e] += table[rows[e]] · dense[i]"""
    builder, dense = tile.builder, tile.load(tile.dense())
    with tile.entries() as (value, row):
        (a, b), *others = zip(dense, tile.load(row), strict=True)
        total = builder.fmul(a, b)
        for a, b in others:
            total = multiply_add(
                builder, a, b, total if a.type == total.type else halved(builder, total)
            )
        builder.store(builder.fadd(builder.load(value), sum_of_lanes(builder, total)), value)
