"""Fit and score every tool on every corpus, one fit a core. Finished fits are kept in a file.

CPU time is of training on one core, after imports and compilation, with another fit on the other
core. dharm's covers the driver, scheduler and worker, from the stored corpus to the finished
topics. "Untrained" is dharm's start with the same readout. The slow tools have 50 topics only, and
MALLET is run if it is on the PATH.
"""

import functools
import json
import multiprocessing
import os
import sys
import warnings
from concurrent.futures import ProcessPoolExecutor, as_completed

from threadpoolctl import threadpool_limits

from dharm.analysis.coherence import TOP_WORDS
from tests.benchmarks import protocol
from tests.benchmarks.peers import tools

SIZES = (20, 50, 200)
USUAL = 50  # The slow tools get only this many topics.
SEEDS = (0, 1, 2)
KEY = ("corpus", "topics", "tool", "seed")

counted_corpus = functools.cache(protocol.Counted.named)


def wanted(corpora, names):
    return [
        (corpus, topics, tool, seed)
        for corpus in corpora
        for tool in names
        for topics in (SIZES if tool in tools.QUICK else [USUAL])
        for seed in SEEDS
    ]


def score(corpus, topics, tool, seed):
    counted = counted_corpus(corpus)
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        fit = tools.TOOLS[tool](counted, topics, seed)
        codes = fit.coder(counted.test[counted.queries])()
    return {
        **dict(zip(KEY, (corpus, topics, tool, seed), strict=True)),
        **counted.search(fit.codes, codes),
        **counted.coherence([words for words in fit.topics if len(words) == TOP_WORDS]),
        "gain": fit.gain,
        "seconds": fit.seconds,
        "words": fit.topics,
    }


def take_a_core(free):
    os.sched_setaffinity(0, [free.get()])


def measure(corpora, names, path):
    """All results in the file, once those that were asked for and that it lacked are added."""
    results = protocol.records(path) if path.exists() else []
    done = {tuple(result[key] for key in KEY) for result in results}
    context, cores = multiprocessing.get_context("spawn"), os.sched_getaffinity(0)
    free = context.Queue()
    for core in cores:
        free.put(core)
    with ProcessPoolExecutor(len(cores), context, take_a_core, (free,)) as pool:
        fits = [pool.submit(score, *key) for key in wanted(corpora, names) if key not in done]
        for fit in as_completed(fits):
            results.append(result := fit.result())
            with path.open("a") as file:
                file.write(json.dumps(result) + "\n")
            print(*(result[key] for key in KEY), f"mAP {result['map']:.3f}", file=sys.stderr)
    return results
