"""How the topics' shares differ between two sets of documents, and whether that is chance.

A change is the mean of the changes within strata, with the weights of Mantel and Haenszel,
w = n₁n₂ / (n₁ + n₂). That is least squares with a constant for each stratum. A stratum that only
one set has weighs nothing, so a source that joins or leaves makes no change.
"""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dharm import tuning
from dharm.model.share_sums import Cells, Doubles

Verdict = Literal["rising", "falling", "flat", "mix"]

CONFIDENCE = 0.95
TINY = 1e-12  # A variance below this is rounding.


class Contrast(NamedTuple):
    """Each array has an entry for each topic."""

    before: Doubles  # the share of the first set, at the mix of strata that the weights give
    after: Doubles
    low: Doubles  # the interval of the change
    high: Doubles
    p: Doubles  # the two-sided chance of such a change where there is none

    @property
    def change(self) -> Doubles:
        return self.after - self.before


class Comparison(NamedTuple):
    """Of two sets of documents."""

    fixed: Contrast  # with the mix of strata held fixed
    observed: Contrast

    @classmethod
    def of(cls, first: Cells, second: Cells) -> "Comparison":
        pooled = first.as_one_stratum(), second.as_one_stratum()
        return cls(contrast(first, second), contrast(*pooled))

    def verdicts(self, least_ratio: float) -> list[Verdict]:
        """A change counts if it is clear among so many topics, and moves the odds by this ratio."""
        (fixed, observed), tuned = self, tuning.trends
        is_seen, left = _is_clear(observed, least_ratio), fixed.change / (observed.change + TINY)
        is_trace = is_seen & (np.abs(left) < tuned.trace_of_mix)
        is_real = _is_clear(fixed, np.where(is_trace, tuned.least_ratio_of_trace, least_ratio))
        is_gone = (left < tuned.left_of_mix) | ((fixed.low <= 0) & (fixed.high >= 0))
        cases = [is_real & (fixed.change > 0), is_real, is_seen & is_gone]
        return list(np.select(cases, ["rising", "falling", "mix"], "flat").tolist())


def _is_clear(found: Contrast, least_ratio: float | Doubles) -> NDArray[np.bool_]:
    from scipy.stats import false_discovery_control

    smaller, larger = np.sort([found.before, found.after], axis=0)
    is_large = larger * (1 - smaller) > least_ratio * smaller * (1 - larger)
    return is_large & (false_discovery_control(found.p) <= tuning.trends.false_discoveries)


def shared_strata(first: Cells, second: Cells) -> tuple[Cells, Cells, Doubles]:
    """Each set with a row for every stratum that both have, and the strata's weights."""
    first, second = first.as_one_point(), second.as_one_point()
    first = first.take(np.isin(first.stratum, second.stratum))
    second = second.take(np.isin(second.stratum, first.stratum))
    return first, second, 1 / (1 / first.documents + 1 / second.documents)


def contrast(first: Cells, second: Cells) -> Contrast:
    """Where the sets have no stratum in common, nothing is known of the change."""
    from scipy.special import stdtr, stdtrit

    one, two, weights = shared_strata(first, second)
    if not len(weights):
        both = Cells.added([first, second])
        share = both.sums.sum(axis=0) / max(both.documents.sum(), 1)
        ones = np.ones_like(share)
        return Contrast(share, share, -ones, ones, ones)
    n1, n2, total = one.documents[:, None], two.documents[:, None], weights.sum()
    before, after = weights @ (one.sums / n1) / total, weights @ (two.sums / n2) / total
    n, change = n1 + n2, after - before
    mean = (one.sums + two.sums) / n

    # The interval has the sandwich variance, as a share varies more where it is larger.
    early = (n2 / n) ** 2 * residual_squares(one, mean - change * n2 / n)
    late = (n1 / n) ** 2 * residual_squares(two, mean + change * n1 / n)
    variance = (n / (n - 1) * (early + late)).sum(axis=0) / total**2
    freedom = max(min(n1.sum(), n2.sum()) - 1, 1)
    reach = stdtrit(freedom, (1 + CONFIDENCE) / 2) * np.sqrt(variance)

    # That is too small where one set has next to none of a topic. So the test must also pass with
    # the variance of shuffling the documents within their strata.
    spread = (residual_squares(one, mean) + residual_squares(two, mean)) / (n - 1)
    error = np.sqrt(np.maximum(variance, weights @ spread / total**2) + TINY)
    p = 2 * stdtr(freedom, -np.abs(change) / error)
    return Contrast(before, after, np.maximum(change - reach, -1), np.minimum(change + reach, 1), p)


def residual_squares(cells: Cells, fitted: Doubles) -> Doubles:
    """(cells, topics) the sums of (share − fitted)² over each cell's documents."""
    documents = cells.documents[:, None]
    within = np.maximum(cells.squares - cells.sums**2 / documents, 0)
    return within + documents * (cells.sums / documents - fitted) ** 2
