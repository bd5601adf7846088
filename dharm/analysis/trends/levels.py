"""Each topic's share at each point, as it would be at one fixed mix of strata, with an interval.

A share is fitted as a constant for its point plus one for its stratum, by least squares in which
each stratum weighs as it does in the mix. With one stratum, that is the point's mean.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dharm import tuning
from dharm.analysis.topics.top_rows import row_chunks
from dharm.analysis.trends.contrast import CONFIDENCE, TINY, residual_squares
from dharm.model.share_sums import Cells, Doubles

ROUNDING = 1e-8
LEAST_WEIGHT = 0.01  # Of a document outside the mix. It may still link a point to the others.


class Levels(NamedTuple):
    """Each topic's share at each point, with its 95% interval."""

    share: Doubles  # (points, topics)
    low: Doubles
    high: Doubles
    # (points,) False where a point's strata are too far apart from the mix to be weighed to it.
    # It then has its share as observed.
    is_fixed: NDArray[np.bool_]


def levels(cells: Cells, strata: NDArray[np.uint64], weights: Doubles) -> Levels:
    """At the mix in which these `strata`, ascending, have these weights. No point may be empty."""
    from scipy.sparse import csr_array

    found, column = np.unique(cells.stratum, return_inverse=True)
    row, each = cells.point, np.arange(len(column))
    of_point, of_stratum = (csr_array((np.ones(len(k)), (k, each))) for k in (row, column))
    point_sizes, stratum_sizes = of_point @ cells.documents, of_stratum @ cells.documents
    mix = np.zeros(len(found))
    mix[np.searchsorted(found, strata)] = weights / max(weights.sum(), TINY)
    stratum_weights = np.maximum(mix / stratum_sizes * stratum_sizes.sum(), LEAST_WEIGHT)
    weight = stratum_weights[column]  # of each of a cell's documents
    sums = weight[:, None] * cells.sums

    # The normal equations of the points' constants, once those of the strata are solved for.
    table = csr_array((weight * cells.documents, (row, column))).toarray()
    in_point, in_stratum = table.sum(axis=1), table.sum(axis=0)
    spread, roots = table / in_stratum, np.sqrt(np.outer(in_point, in_point))
    normal = np.diag(in_point) - spread @ table.T
    values, vectors = np.linalg.eigh(normal / roots)
    vectors, values = vectors[:, values > ROUNDING], values[values > ROUNDING]
    inverse = (vectors / values) @ vectors.T / roots
    means = (of_stratum @ sums) / in_stratum[:, None]
    effects = inverse @ (of_point @ sums - table @ means)
    constants = means - spread.T @ effects

    wanted = np.eye(len(table)) - spread @ mix
    influence = wanted @ inverse
    is_fixed = np.abs(influence @ normal - wanted).max(axis=1) < np.sqrt(ROUNDING)
    residuals = residual_squares(cells, effects[row] + constants[column])
    unbiased = _bessel(point_sizes)[row] * _bessel(stratum_sizes)[column] ** (len(found) > 1)
    residuals *= (weight**2 * unbiased)[:, None]
    through_stratum = mix / in_stratum - influence @ spread
    variance = np.zeros_like(effects)
    for some in row_chunks(len(row), len(table)):  # Each document's weight in each share, squared.
        leverage = influence[:, row[some]] + through_stratum[:, column[some]]
        variance += leverage**2 @ residuals[some]
    share = np.clip(effects + mix @ constants, 0, 1)
    result = Levels(share, *_interval(share, variance, point_sizes[:, None]), is_fixed)
    if not is_fixed.all():
        plain = observed_levels(cells)
        for own, other in zip(result[:3], plain[:3], strict=True):
            own[~is_fixed] = other[~is_fixed]
    return result


def observed_levels(cells: Cells) -> Levels:
    """The shares at each point's own mix."""
    return levels(cells.as_one_stratum(), np.zeros(1, np.uint64), np.ones(1))


def _bessel(documents: Doubles) -> Doubles:
    return documents / np.maximum(documents - 1, 1)


def _interval(share: Doubles, variance: Doubles, documents: Doubles) -> tuple[Doubles, Doubles]:
    """Wilson's, at the number of documents for which a proportion would have this variance.

    Most shares are zero, so a few documents often show far too little variance. A point's ratio to
    the binomial variance is therefore drawn towards the topic's over all points.
    """
    from scipy.special import ndtri

    own = documents**2 * variance
    binomial = documents * np.maximum(share * (1 - share), np.sqrt(variance))
    usual = (own.sum(axis=0) + TINY) / (binomial.sum(axis=0) + TINY)
    prior = tuning.trends.prior_documents
    ratio = np.where(documents > 1, (own + prior * usual) / (binomial + prior), usual)
    pull = ndtri((1 + CONFIDENCE) / 2) ** 2 * ratio / documents
    centre, reach = share + pull / 2, np.sqrt(pull * share * (1 - share) + pull**2 / 4)
    low, high = (centre - reach) / (1 + pull), (centre + reach) / (1 + pull)
    return np.clip(low, 0, share), np.clip(high, share, 1)
