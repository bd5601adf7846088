"""A model's trends, in the compact form that the page's scripts read."""

import numpy as np

from dharm.analysis.percent import decimals
from dharm.analysis.trends.contrast import Verdict
from dharm.analysis.trends.findings import findings_of, rough_sums
from dharm.facts import Facts
from dharm.model.trained import TopicModel
from dharm.training.share_sums import Question

_CHANGED: tuple[Verdict, ...] = ("rising", "falling", "mix")


def timeline(model: TopicModel) -> Facts | None:
    """None unless two periods have documents."""
    sums = model.share_sums or rough_sums(model)
    if sums is None or (found := findings_of(sums)) is None:
        return None
    # Without the sums by category, any change might be one of the mix. So none gets a verdict.
    lacking = [f.name for f in Question.default(model.schema).adjust if f.name not in sums.adjusted]
    axis, drawn = found.axis, found.axis.drawn(found.thin)
    fixed, observed = found.comparison
    curves = dict(zip(("share", "low", "high"), found.levels[:3], strict=True))
    curves |= {"observed": found.observed} if found.adjusted else {}
    figures = [fixed.before, fixed.after, fixed.low, fixed.high, observed.before, observed.after]
    scale = 10 ** (4 + decimals(model.topics))  # Shares are whole numbers of so many parts.
    return {
        "unit": axis.noun,
        "compared": found.compared(),
        "adjusted": found.adjusted,
        "lacking": lacking,
        "confounded": found.is_confounded,
        "from": axis.starts[drawn],
        "to": axis.ends[drawn],
        "places": (axis.places[drawn] - axis.places[drawn][0]).tolist(),
        "documents": np.rint(found.documents[drawn]).astype(int).tolist(),
        "thin": found.thin[drawn].tolist(),
        "strays": round(found.documents.sum() - found.documents[drawn].sum()),
        "scale": scale,
        "curves": {
            name: np.rint(scale * values[drawn].T).astype(int).tolist()
            for name, values in curves.items()
        },
        "changes": np.round(np.transpose(figures), 6).tolist(),
        **{verdict: [] if lacking else found.ranked(verdict) for verdict in _CHANGED},
    }
