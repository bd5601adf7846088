"""Switch off one mechanism of `dharm.tuning` at a time, and score what is left.

Scores are on validation splits, with dharm's own words and 50 topics: each corpus's mAP, and the
means of P@10 and of NPMI, over the seeds. arXiv is cut to every fourth document.
"""

import argparse
import contextlib
import dataclasses
import logging
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
from threadpoolctl import threadpool_limits

import dharm
from dharm import tuning
from tests.benchmarks import protocol

CORPORA = ("20news", "arxiv", "stackoverflow", "banking77")
# For each: the group in `tuning` and its changed values, or "options" and those of `train`.
WITHOUT = {
    "nothing": ("options", {}),
    "matching": ("options", {"matching": 0}),
    "neighbours": ("matching", {"neighbour_share": 0}),
    "the spectral start": ("options", {"start": "random"}),
    "the start's smoothing": ("start", {"smoothing": 1e-3}),
    "the start's cap on rows": ("start", {"longest_row": 1e9}),
    "warm-up": ("steps", {"warm_up": 0}),
    "momentum": ("options", {"momentum": 0}),
    "a rate that follows the corpus": ("options", {"rate": 0.08}),
    "flatter candidates": ("steps", {"candidate_power": 1}),
    "boilerplate": ("boilerplate", {"words": 0}),
    "discounting boilerplate's documents": ("boilerplate", {"halving": 1e9}),
    "whitening for topics": ("readout", {"topic_whitening": 0}),
    "whitening for codes": ("readout", {"code_whitening": 0}),
    "spare clusters": ("readout", {"spare_clusters": 0}),
    "favouring common words": ("readout", {"rate_power": 1}),
    "exclusivity": ("readout", {"exclusivity": 0}),
}


def score(corpus, counted, seed, group, changes):
    options, patch = changes, contextlib.nullcontext()
    if group != "options":
        changed = dataclasses.replace(getattr(tuning, group), **changes)
        options, patch = {}, mock.patch.object(tuning, group, changed)
    with patch:
        model = dharm.train(corpus, seed=seed, **options)
        topics = counted.coherence([topic["words"] for topic in model.topics()])
    codes = map(model.transform, (counted.train, counted.test[counted.queries]))
    return *counted.search(*codes).values(), topics["npmi"], topics["diversity"]


def main():
    parser = argparse.ArgumentParser("python -m tests.benchmarks.ablations", description=__doc__)
    parser.add_argument("without", nargs="*", help="parts of the names of the rows to run")
    parser.add_argument("--seeds", type=int, default=1)
    arguments, corpora = parser.parse_args(), []
    logging.getLogger("dharm").setLevel(logging.ERROR)
    with protocol.one_core(), threadpool_limits(1), tempfile.TemporaryDirectory() as scratch:
        for name in CORPORA:
            train, test = protocol.splits(name, validation=True)
            counted = protocol.Counted.by_dharm(train[:: 4 if name == "arxiv" else 1], test)
            corpus = dharm.ingest(counted.train, Path(scratch, name), vocab=counted.words)
            corpora.append((corpus, counted))
        protocol.print_table(["Without", *CORPORA, "P@10", "NPMI", "Diversity"], [])
        for name, change in WITHOUT.items():
            if any(part in name for part in arguments.without or [""]):
                seeds = range(arguments.seeds)
                scores = np.mean([[score(*one, s, *change) for one in corpora] for s in seeds], 0)
                cells = [*scores[:, 0], *scores[:, 1:].mean(axis=0)]
                print("|", " | ".join([name, *(f"{x:.3f}" for x in cells)]), "|", flush=True)


if __name__ == "__main__":
    main()
