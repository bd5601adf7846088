"""Sets of whole numbers, held as the bounds of their runs: (2, 5, 7, 8) is 2, 3, 4 and 7."""

from collections.abc import Callable, Iterable
from functools import partial, reduce
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Runs = tuple[int, ...]


def of(numbers: ArrayLike) -> Runs:
    ordered = np.sort(np.asarray(numbers, np.int64))
    gaps = np.flatnonzero(np.diff(ordered) > 1)
    starts, lasts = (
        np.append(ordered[:1], ordered[gaps + 1]),
        np.append(ordered[gaps], ordered[-1:]),
    )
    return tuple(np.column_stack([starts, lasts + 1]).ravel().tolist())


def span(first: int, stop: int) -> Runs:
    return (first, stop) if first < stop else ()


def joined(parts: Iterable[Runs]) -> Runs:
    """The union of sets that share no number."""
    bounds, counts = np.unique(np.fromiter(chain(*parts), np.int64), return_counts=True)
    return tuple(bounds[counts == 1].tolist())


def size(runs: Runs) -> int:
    return sum(runs[1::2]) - sum(runs[::2])


def members(runs: Runs) -> NDArray[np.int64]:
    starts, stops = np.array(runs, np.int64).reshape(-1, 2).T
    lengths = stops - starts
    return np.repeat(starts - lengths.cumsum() + lengths, lengths) + np.arange(lengths.sum())


def contains(runs: Runs, numbers: ArrayLike) -> NDArray[np.bool_]:
    places = np.searchsorted(np.array(runs, np.int64), np.asarray(numbers), side="right")
    return np.asarray(places % 2 == 1)


def union(*sets: Runs) -> Runs:
    return reduce(partial(_combined, rule=np.logical_or), sets)


def common(first: Runs, second: Runs) -> Runs:
    return _combined(first, second, np.logical_and) if first and second else ()


def without(first: Runs, second: Runs) -> Runs:
    return _combined(first, second, np.greater) if first and second else first


def _combined(first: Runs, second: Runs, rule: Callable[..., Any]) -> Runs:
    bounds = np.sort(np.array(first + second, np.int64))
    inside = rule(contains(first, bounds), contains(second, bounds))
    return tuple(bounds[np.diff(inside, prepend=False)].tolist())
