"""Score models on groups of held-out documents. The groups' spread gives the mean's error."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from dharm.kernels.rows import Floats, Minibatch, take_rows
from dharm.model.layout import Layout
from dharm.model.likelihood import HeldOut

GROUPS = 20
CANDIDATES = 4096


def groups_of(documents: int) -> Iterator[NDArray[np.int64]]:
    """The rows of each group, dealt in turn."""
    count = min(GROUPS, documents)
    return (np.arange(first, documents, count) for first in range(count))


def gains(
    layout: Layout, batch: Minibatch, targets: tuple[int, ...], tables: Sequence[Floats]
) -> NDArray[np.float64]:
    """(groups, tables) held-out gains, all with the same halves and the same candidates."""
    rng, found = np.random.default_rng(0), []
    for group in groups_of(batch[0].size):
        scorer = HeldOut(
            layout, tuple(rows.take(group) for rows in batch), targets, rng, CANDIDATES
        )
        scores = [scorer.score(take_rows(table, scorer.rows)) for table in tables]
        if scores[0].weight:
            found.append([score.gain for score in scores])
    return np.array(found, np.float64).reshape(-1, len(tables))


def margin(scores: NDArray[np.float64]) -> float:
    """Two standard errors of the mean of (groups,) scores."""
    return float(2 * scores.std(ddof=1) / np.sqrt(len(scores)))
