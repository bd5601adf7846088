"""What the experiments share: their set-up, scoring, tables over seeds, and plots."""

import math
import time
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np

import dharm
from dharm.analysis import retrieval


class Setup(NamedTuple):
    seeds: range
    figures: Path
    scratch: Path
    full: bool

    def budget(self, documents, steps, batch=None):
        """Options that make a preset cheaper: fewer steps, or each over a part of the documents."""
        if self.full:
            return {}
        batch = batch or documents
        return {"batch": batch, "epochs": steps / math.ceil(documents / batch)}


def spread(values):
    """The mean, and the standard deviation over seeds."""
    digits = 1 if abs(np.mean(values)) >= 10 else 3
    deviation = f" ± {np.std(values, ddof=1):.{digits}f}" if len(values) > 1 else ""
    return f"{np.mean(values):.{digits}f}{deviation}"


class Results:
    """A Markdown table. A row that is added once for each seed shows the spread over them."""

    def __init__(self, *headings):
        self._headings = headings
        self._rows = defaultdict(list)

    def add(self, name, *values):
        self._rows[name].append(values)

    def __str__(self):
        lines = [self._headings, ["---"] * len(self._headings)]
        lines += [[name, *map(spread, np.transpose(rows))] for name, rows in self._rows.items()]
        return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def timed_training(corpus, **options):
    """The model and its CPU seconds, which are all spent in this process when it has one core."""
    started = time.process_time()
    model = dharm.train(corpus, **options)
    return model, time.process_time() - started


def search(queries, index, relevant):
    """mAP, P@10 and the precision-recall curve of cosine search, given any codes."""
    return retrieval.summarise(retrieval.histograms(queries, index, relevant))


class Curves:
    """Retrieval results of several methods, each over the seeds."""

    def __init__(self):
        self._summaries = defaultdict(list)

    def add(self, name, summary):
        self._summaries[name].append(summary)

    def __str__(self):
        table = Results("", "mAP", "P@10", "precision at recall .01", "at .5", "chance")
        for name, summaries in self._summaries.items():
            for found in summaries:
                at = {point["recall"]: point["precision"] for point in found["curve"]}
                table.add(name, found["map"], found["p10"], at[0.01], at[0.5], found["chance"])
        return str(table)

    def draw(self, ax, title):
        """Mean curves, in bands that span the seeds."""
        for name, summaries in self._summaries.items():
            curves = np.array([[point["precision"] for point in s["curve"]] for s in summaries])
            # Dashes on top, since ML and PL can coincide.
            style = {"linestyle": "--", "zorder": 3} if name.startswith("ML") else {}
            (line,) = ax.plot(retrieval.RECALLS, curves.mean(axis=0), label=name, lw=1.3, **style)
            band = (curves.min(axis=0), curves.max(axis=0))
            ax.fill_between(retrieval.RECALLS, *band, color=line.get_color(), alpha=0.12, lw=0)
        ax.axhline(np.mean([s["chance"] for s in summaries]), color="grey", linestyle=":")
        ax.set(title=title, xlabel="recall", ylabel="precision", xscale="log")
        ax.legend(fontsize=7, ncols=2, loc="lower left", framealpha=1)
