"""The tables of quality, and its plot against time."""

import numpy as np

from tests.benchmarks import figures, protocol
from tests.benchmarks.peers.quality import SIZES, USUAL
from tests.benchmarks.peers.tools import TOOLS

TITLES = {"20news": "20 Newsgroups", "arxiv": "arXiv", "agnews": "AG News", "thucnews": "THUCNews"}
SCORES = {"map": "mAP", "p10": "P@10", "npmi": "NPMI", "diversity": "Diversity", "gain": "Gain"}
MARKERS = "*o^vDsPXh"


def show(results, path):
    corpora = [corpus for corpus in TITLES if any(r["corpus"] == corpus for r in results)]
    for corpus in corpora:
        print(f"### {TITLES[corpus]}\n")
        sizes = sorted(SIZES, key=lambda topics: topics != USUAL)
        rows = [
            row for topics in sizes for row in rows_of(topics, by_tool(results, corpus, topics))
        ]
        protocol.print_table(["Topics", "", *SCORES.values(), "CPU s", "÷ dharm"], rows)
    draw(results, corpora, path)
    print(f"The plot is {path}\n")


def by_tool(results, corpus, topics):
    chosen = [r for r in results if (r["corpus"], r["topics"]) == (corpus, topics)]
    return {tool: runs for tool in TOOLS if (runs := [r for r in chosen if r["tool"] == tool])}


def mean(runs, key):
    return np.mean([np.nan if run[key] is None else run[key] for run in runs])


def rows_of(topics, tools):
    """The best of each score is in bold."""

    def cell(runs, key):
        if np.isnan(value := mean(runs, key)):
            return ""
        best = value == np.nanmax([mean(others, key) for others in tools.values()])
        text = f"{value:.3f} ± {np.ptp([run[key] for run in runs]) / 2:.3f}".replace("0.", ".")
        return f"**{text}**" if best else text

    own = mean(tools["dharm"], "seconds") if "dharm" in tools else np.nan
    for tool, runs in tools.items():
        seconds = mean(runs, "seconds")
        scores = (cell(runs, key) for key in SCORES)
        yield [topics, tool, *scores, f"{seconds:.3g}", f"{seconds / own:.1f}"]


def draw(results, corpora, path):
    canvas, axes = figures.figure(2, len(corpora), (max(3 * len(corpora), 8), 6), sharex="col")
    for corpus, column in zip(corpora, axes.reshape(2, -1).T, strict=True):
        for ax, key in zip(column, ("map", "npmi"), strict=True):
            for tool, runs in by_tool(results, corpus, USUAL).items():
                k = list(TOOLS).index(tool)
                style = {"marker": MARKERS[k], "color": f"C{k}", "s": 140 if k == 0 else 40}
                ax.scatter(mean(runs, "seconds"), mean(runs, key), label=tool, **style)
            ax.set(xscale="log", ylabel=SCORES[key] if corpus == corpora[0] else "")
            ax.grid(alpha=0.3)
        column[0].set_title(f"{TITLES[corpus]}, {USUAL} topics")
        column[1].set_xlabel("training, CPU seconds")
    canvas.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=5)
    path.parent.mkdir(parents=True, exist_ok=True)
    figures.save(canvas, path)
