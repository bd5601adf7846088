"""From sums of shares to what `dharm trends`, its plot and the report all show."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dharm import tuning
from dharm.analysis.trends.axis import Axis
from dharm.analysis.trends.contrast import Comparison, Contrast, Verdict, shared_strata
from dharm.analysis.trends.levels import Levels, levels, observed_levels
from dharm.model.share_sums import Cells, Doubles, ShareSums
from dharm.model.trained import TopicModel
from dharm.text.periods import period_of
from dharm.training.share_sums import Question, periods_of, suitable_unit


@dataclass(frozen=True, eq=False)
class TrendFindings:
    """Each topic's shares at the points that have documents, and its change."""

    by: str
    adjusted: list[str]  # the fields whose mix is held fixed
    axis: Axis
    documents: Doubles  # (points,)
    thin: NDArray[np.bool_]  # (points,) those that are partial, or have few documents
    levels: Levels
    observed: Doubles  # (points, topics) the shares at each point's own mix
    comparison: Comparison
    verdicts: list[Verdict]
    split: int | None  # Over time: the first point of the later half of the documents.
    peaks: list[int] | None  # Otherwise: for each topic, the point that is set against the rest.

    @property
    def is_confounded(self) -> bool:
        """Whether the sets that are compared have no stratum in common."""
        return not self.levels.is_fixed.any()

    def ranked(self, verdict: Verdict) -> list[int]:
        """The columns of the topics with this verdict, the largest change first."""
        fixed, observed = self.comparison
        sizes = np.abs((observed if verdict == "mix" else fixed).change)
        return [
            k for k in np.argsort(-sizes, kind="stable").tolist() if self.verdicts[k] == verdict
        ]

    def compared(self) -> str:
        """The two sets of documents in words, to follow "a change compares"."""
        if self.split is None:
            sets = f"the {self.by} in which a topic stands out most with all other documents"
        else:
            sets = f"{self.axis.span(0, self.split - 1)} with {self.axis.span(self.split, -1)}"
        mix = f", with the mix of {' and '.join(self.adjusted)} held fixed"
        return sets + (mix if self.adjusted else "")


def findings_of(sums: ShareSums) -> TrendFindings | None:
    """None if fewer than two points have documents."""
    used, point = np.unique(sums.cells.point, return_inverse=True)
    if len(used) < 2:
        return None
    cells, split, peaks = sums.cells._replace(point=point), None, None
    documents = cells.as_one_stratum().documents
    thin = documents < tuning.trends.enough_documents
    if sums.unit is None:
        comparison, peaks = _peaks(cells, sums.totals)
        whole = cells.as_one_point()
        fitted = levels(cells, whole.stratum, whole.documents)
    else:
        running = np.cumsum(documents)
        split = 1 + int(np.argmin(np.abs(running[:-1] - running[-1] / 2)))
        halves = cells.take(point < split), cells.take(point >= split)
        comparison, (shared, _, weights) = Comparison.of(*halves), shared_strata(*halves)
        fitted = levels(cells, shared.stratum, weights)
        thin |= _is_partial(documents)
    return TrendFindings(
        by=sums.by,
        adjusted=sums.adjusted if len(np.unique(cells.stratum)) > 1 else [],
        axis=Axis.of([sums.points[k] for k in used], sums.unit),
        documents=documents,
        thin=thin | (~fitted.is_fixed & fitted.is_fixed.any()),
        levels=fitted,
        observed=observed_levels(cells).share,
        comparison=comparison,
        verdicts=comparison.verdicts(tuning.trends.least_ratio),
        split=split,
        peaks=peaks,
    )


def _is_partial(documents: Doubles) -> NDArray[np.bool_]:
    """A period with far fewer documents than those beside it, or than most."""
    beside = np.pad(documents, 1, "reflect")
    is_dip = documents < tuning.trends.enough_of_neighbours * np.minimum(beside[:-2], beside[2:])
    return is_dip | (documents < tuning.trends.enough_of_median * np.median(documents))


def _peaks(cells: Cells, totals: Cells) -> tuple[Comparison, list[int]]:
    """For a field without order: each topic's peak value, compared with all other documents.

    Of the values in which a topic is clearly higher, it gets the one where the interval of the
    change begins highest. Its chance is multiplied by the number of values to choose from.
    """
    found = []
    for point in range(cells.point.max() + 1):
        own = cells.take(cells.point == point).as_one_point()
        found.append(Comparison.of(Cells.added([totals, own.negated()]), own))
    fixed, observed = (Contrast(*np.stack(some, axis=1)) for some in zip(*found, strict=True))

    def highest(of: Contrast) -> NDArray[np.intp]:
        clear = tuning.trends.false_discoveries / of.p.size
        return np.lexsort((-of.low, np.where(of.change > 0, np.maximum(of.p, clear), 1)), axis=0)[0]

    def at(peaks: NDArray[np.intp]) -> Comparison:
        fitting = (Contrast(*np.array(of)[:, peaks, range(len(peaks))]) for of in (fixed, observed))
        return Comparison(*(of._replace(p=np.minimum(of.p * len(found), 1)) for of in fitting))

    is_higher = np.equal(at(highest(fixed)).verdicts(tuning.trends.least_ratio), "rising")
    peaks = np.where(is_higher, highest(fixed), highest(observed))
    return at(peaks), peaks.tolist()


def rough_sums(model: TopicModel) -> ShareSums | None:
    """What a model without `share_sums` still knows: its shares by period, but not by category.

    No share is above 1, so the sums stand in for the squares, and intervals are on the wide side.
    """
    if (time := Question.default(model.schema).by) is None:
        return None
    b = model.schema.fields.index(time)
    block, lexicon = model.layout.blocks[b], model.features.lexicons[b]
    counts, times = (
        model.occurrence[block.span].toarray().astype(np.float64),
        lexicon.samples().to_pylist(),
    )
    documents = np.rint(counts.sum(axis=1))
    unit = suitable_unit(Counter(dict(zip(times, documents.tolist(), strict=True))), lexicon.unit)
    points = periods_of(times, unit)
    places = np.array([points.index(period_of(time, unit)) for time in times], np.int64)
    cells = Cells.added(
        [Cells(places, np.zeros(len(places), np.uint64), documents, counts, counts)]
    )
    return ShareSums(time.name, unit, points, [], cells, cells.as_one_point())
