"""Draw findings with Matplotlib: a small chart for each topic, those that changed first."""

import logging
import textwrap
import warnings
from typing import IO, TYPE_CHECKING, Any

import numpy as np

from dharm.analysis.percent import percent
from dharm.analysis.trends.findings import TrendFindings
from dharm.analysis.trends.listing import Trend, verdict_in_words

if TYPE_CHECKING:
    from matplotlib.axes import Axes

log = logging.getLogger("dharm")

SUFFIXES = (".png", ".svg", ".pdf")
COLOURS = {"rising": "#1b7f6b", "falling": "#c4442f", "mix": "#a8730a", "flat": "#56708f"}
GREY = "#7b8591"
COLUMNS = 5
MOST_TOPICS = 59  # With the chart of documents, twelve rows.
MOST_VALUES = 8  # In one chart, by a field without order.
TITLE_LENGTH = 34


def write_plot(found: TrendFindings, trends: list[Trend], file: IO[bytes], suffix: str) -> None:
    import matplotlib
    from matplotlib.figure import Figure

    order = _in_turn(found)
    titles = {k: _title(trends[k], len(trends)) for k in order}
    heading = _heading(found, len(order))
    style: Any = {
        "font.family": _fonts("".join([heading, *titles.values(), *found.axis.points])),
        "font.size": 8,
        "text.parse_math": False,  # Users' text stays text.
        "text.usetex": False,
        "axes.spines.top": False,
        "axes.spines.right": False,
    }
    columns, rows = min(max(len(order) + 1, 3), COLUMNS), len(order) // COLUMNS + 1
    side: Any = "right" if found.split is None else "left"  # Values' names take room on the left.
    with matplotlib.rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # `_fonts` has said so once.
        figure = Figure(figsize=(2.9 * columns, 1.75 * rows + 0.9), layout="constrained")
        figure.suptitle(textwrap.fill(heading, 40 * columns), x=0.005, ha="left", fontsize=9.5)
        _documents(figure.add_subplot(rows, columns, 1), found)
        for place, k in enumerate(order, 2):
            axes, colour = figure.add_subplot(rows, columns, place), COLOURS[found.verdicts[k]]
            axes.set_title(titles[k], loc=side, color=colour, fontsize=8.5)
            (_by_value if found.split is None else _over_time)(axes, found, k, colour)
        figure.savefig(file, format=suffix[1:], dpi=120)


def _in_turn(found: TrendFindings) -> list[int]:
    """By verdict. Where not all fit, each verdict keeps its largest changes."""
    groups = [found.ranked(verdict) for verdict in ("rising", "falling", "mix", "flat")]
    ranks = {k: (group is groups[-1], rank) for group in groups for rank, k in enumerate(group)}
    shown = sorted(ranks, key=ranks.__getitem__)[:MOST_TOPICS]
    return [k for k in ranks if k in shown]


def _heading(found: TrendFindings, shown: int) -> str:
    topics = len(found.verdicts)
    which = "Each topic's share" if shown == topics else f"Shares of {shown} of {topics} topics"
    text = f"{which} by {found.by}, with 95% intervals. A change compares {found.compared()}."
    if found.split is not None and found.adjusted:
        text += " The dashed line is the share as observed."
    return text + " A hollow point is partial or thin." * bool(found.thin.any())


def _title(trend: Trend, topics: int) -> str:
    name = _clipped(f"{trend['id']}  {trend.get('name', trend['label'])}", TITLE_LENGTH)
    change = trend["observed"] if trend["verdict"] == "mix" else trend
    verdict = verdict_in_words(trend["verdict"], "peak" in trend)
    where = f" in {_clipped(trend['peak'], 14)}" if "peak" in trend else ""
    before, after = percent(change["before"], topics), percent(change["after"], topics)
    return f"{name}\n{verdict}{where}: {before} → {after}"


def _clipped(text: str, most: int) -> str:
    text = "".join(letter if letter.isprintable() else " " for letter in text)
    return text if len(text) <= most else text[: most - 1] + "…"


def _tick(share: float, _: float) -> str:
    return f"{100 * share:g}%"


def _fonts(text: str) -> list[str]:
    """Matplotlib's own, and after it installed ones for the letters that it lacks."""
    from matplotlib.font_manager import findfont, fontManager, get_font

    families = ["DejaVu Sans"]
    missing = set(map(ord, text)) - {10} - get_font(findfont(families[0])).get_charmap().keys()
    for font in sorted(fontManager.ttflist, key=lambda font: font.fname):
        if missing and font.weight == 400 and not font.name.startswith("Last Resort"):
            known = missing & get_font(font.fname).get_charmap().keys()
            families, missing = families + [font.name] * bool(known), missing - known
    if missing:
        log.warning(f"no installed font has {chr(min(missing))!r}, so the plot has boxes for it")
    return families


def _documents(axes: "Axes", found: TrendFindings) -> None:
    axes.set_title(f"Documents by {_clipped(found.by, 20)}", loc="left", fontsize=8.5)
    if found.split is None:
        shown = np.argsort(-found.documents, kind="stable")[:MOST_VALUES]
        axes.barh(range(len(shown)), found.documents[shown], color=GREY)
        _name_values(axes, found, shown)
        return
    drawn = found.axis.drawn(found.thin)
    faces = np.where(found.thin[drawn], "white", GREY).tolist()
    axes.bar(found.axis.places[drawn], found.documents[drawn], color=faces, edgecolor=GREY)
    _name_periods(axes, found)


def _over_time(axes: "Axes", found: TrendFindings, k: int, colour: str) -> None:
    """Only full periods that follow each other are joined."""
    drawn = found.axis.drawn(found.thin)
    at, thin = found.axis.places[drawn], found.thin[drawn]
    share, low, high, observed = (one[drawn, k] for one in (*found.levels[:3], found.observed))
    is_joined = (np.diff(at) == 1) & ~thin[1:] & ~thin[:-1]
    for run in np.split(np.arange(len(at)), np.flatnonzero(~is_joined) + 1):
        if len(run) == 1:
            axes.vlines(at[run], low[run], high[run], colour, linewidth=1)
            axes.plot(at[run], share[run], "o", ms=3.5, c=colour, mfc="w" if thin[run[0]] else None)
            continue
        axes.fill_between(at[run], low[run], high[run], color=colour, alpha=0.2, linewidth=0)
        axes.plot(at[run], share[run], color=colour, linewidth=1.4)
        if found.adjusted:
            axes.plot(at[run], observed[run], "--", color="0.25", linewidth=0.8)
    full = thin.all() | ~thin  # The wide interval of a thin period may run off the chart.
    axes.set_ylim(0, 1.15 * max(high[full].max(), observed[full].max(), 1e-4))
    axes.yaxis.set_major_formatter(_tick)
    axes.locator_params("y", nbins=3)
    _name_periods(axes, found)


def _name_periods(axes: "Axes", found: TrendFindings) -> None:
    axis, drawn = found.axis, found.axis.drawn(found.thin)
    first, last = axis.places[drawn][[0, -1]]
    axes.set_xlim(first - 0.6, last + 0.6)
    axes.set_xticks([first, last], [axis.starts[drawn][0], axis.ends[drawn][-1]])
    for label, side in zip(axes.get_xticklabels(), ("left", "right"), strict=True):
        label.set(horizontalalignment=side)


def _by_value(axes: "Axes", found: TrendFindings, k: int, colour: str) -> None:
    """The values in which the topic is surest to be large."""
    best = np.argsort(-found.levels.low[:, k], kind="stable")[:MOST_VALUES]
    share, low, high = (one[best, k] for one in found.levels[:3])
    axes.hlines(range(len(best)), low, high, colour, linewidth=1)
    faces = np.where(found.thin[best], "white", colour).tolist()
    axes.scatter(share, range(len(best)), 14, faces, edgecolors=colour, zorder=2)
    axes.set_xlim(left=0)
    axes.xaxis.set_major_formatter(_tick)
    axes.locator_params("x", nbins=4)
    _name_values(axes, found, best)


def _name_values(axes: "Axes", found: TrendFindings, points: Any) -> None:
    axes.set_yticks(range(len(points)), [_clipped(found.axis.points[p], 16) for p in points])
    axes.set_ylim(len(points) - 0.5, -0.5)
