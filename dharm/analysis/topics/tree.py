"""The tree of a model's topics, in which alike ones join first. It needs no documents.

Two topics are alike if their words are, and if their documents lie together. Each counts half,
which finds broad subjects better than either alone. Topics go by their columns here, not their ids.
"""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import TypedDict

import numpy as np
from numpy.typing import NDArray

from dharm.analysis.topics.labels import group_label
from dharm.analysis.topics.words import departures_of
from dharm.kernels.rows import Floats
from dharm.model.clustering import merges
from dharm.model.trained import TopicModel
from dharm.model.vectors import unit

MOST_BRANCHES = 8  # At the root of an outline. The report has as many colours.
BRANCHING = 2  # Each level has this many times as many branches as the one above.
MOST_LEAVES = 6  # A branch with more topics is divided further.


class Branch(TypedDict):
    """A part of the tree's outline."""

    label: list[str]
    share: float
    topics: list[int]  # All that are below it, largest first.
    branches: list["Branch"]  # Empty if it lists its topics itself.


def joins(model: TopicModel, columns: NDArray[np.intp] | None = None) -> list[tuple[int, int]]:
    """Pairs (i, j): the branch with the topic j joins that with i. Only `columns`, if given."""
    return joins_by(model, departures_of(model), columns)


def joins_by(
    model: TopicModel, directions: Floats, columns: NDArray[np.intp] | None = None
) -> list[tuple[int, int]]:
    """As `joins`, given the `departures_of` the model."""
    columns = np.arange(model.topics) if columns is None else columns
    if model.axes is not None:
        centres = model.grouping.means(model.axes.member_directions).T
        directions = unit(np.hstack([directions, unit(centres)]))
    sums = directions * model.members[:, None].astype(np.float32)
    return [(int(columns[i]), int(columns[j])) for i, j in merges(sums[columns])]


def cut(
    pairs: Iterable[tuple[int, int]], shares: NDArray[np.float64], count: int
) -> list[list[int]]:
    """The topics of each branch when `count` are left. Both come largest first."""
    branches = {k: [k] for k in range(len(shares))}
    for i, j in islice(pairs, len(shares) - count):
        branches[i] += branches.pop(j)
    groups = [sorted(branch, key=lambda k: -shares[k]) for branch in branches.values()]
    return sorted(groups, key=lambda group: -shares[group].sum())


def outline(
    pairs: Sequence[tuple[int, int]], shares: NDArray[np.float64], labels: Sequence[Sequence[str]]
) -> list[Branch]:
    """The tree of these `joins`, cut at a few heights. `labels` are the topics' own."""
    topics = len(shares)
    counts = [min(int(np.ceil(np.sqrt(topics))), MOST_BRANCHES)]
    while counts[-1] < topics:
        counts.append(min(BRANCHING * counts[-1], topics))
    levels = [cut(pairs, shares, count) for count in counts]
    # For each level, its branches' ranks by their largest topics.
    ranks = [{part[0]: rank for rank, part in enumerate(level)} for level in levels]

    def branch(own: list[int], level: int) -> Branch:
        parts = [own]
        while len(parts) == 1 and len(own) > MOST_LEAVES:
            level += 1
            parts = [
                levels[level][n] for n in sorted(ranks[level][k] for k in own if k in ranks[level])
            ]
        return {
            "label": group_label([labels[k] for k in own]),
            "share": round(float(shares[own].sum()), 6),
            "topics": own,
            "branches": [branch(part, level) for part in parts if len(parts) > 1],
        }

    return [branch(own, 0) for own in levels[0]]
