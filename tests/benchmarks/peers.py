"""dharm beside tomotopy at 50 topics: `python -m tests.benchmarks.peers [20news] [arxiv]`."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import tomotopy

import dharm
from tests.benchmarks import protocol

TOPICS = 50
SEEDS = (0, 1, 2)
CORPORA = {"20news": protocol.newsgroups, "arxiv": protocol.arxiv}
VARIANTS = {
    "dharm, defaults": {},
    "dharm, no training": {"epochs": 0},
    "dharm, PL from a random start": {"start": "random"},
    "dharm, ML from a random start": {"start": "random", "objective": "ml"},
}


@contextlib.contextmanager
def one_core():
    """dharm then runs its scheduler and worker in this process, so one clock covers them all."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(cores)])
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def cpu_seconds(work):
    def clock():
        children = os.times()
        return time.process_time() + children.children_user + children.children_system

    started = clock()
    result = work()
    return result, clock() - started


def run_dharm(counted, corpus, options, seed):
    model, seconds = cpu_seconds(lambda: dharm.train(corpus, topics=TOPICS, seed=seed, **options))
    train_codes = model.transform(counted.train)
    codes, coding = cpu_seconds(lambda: model.transform(counted.test))
    return {
        **counted.search(train_codes, codes[counted.queries]),
        **counted.coherence([topic["words"] for topic in model.topics()]),
        "gain": dharm.evaluate(model, counted.test)["gain"],
        "seconds": seconds,
        "rate": len(codes) / coding,
    }


def run_tomotopy(counted):
    """Its own defaults, 200 iterations, and 100 to code a document. Loading is not timed."""

    def tokens(row):
        return np.repeat(counted.words[row.indices], row.data).tolist()

    model = tomotopy.LDAModel(k=TOPICS, seed=0)
    filled = np.flatnonzero(np.diff(counted.train.indptr))
    for row in counted.train[filled]:
        model.add_doc(tokens(row))
    _, seconds = cpu_seconds(lambda: model.train(200, workers=1))
    train_codes = np.full((counted.train.shape[0], TOPICS), 1 / TOPICS)
    train_codes[filled] = [document.get_topic_dist() for document in model.docs]
    queries = counted.test[counted.queries]
    asked = np.flatnonzero(np.diff(queries.indptr))
    documents = [model.make_doc(tokens(row)) for row in queries[asked]]
    codes = np.full((queries.shape[0], TOPICS), 1 / TOPICS)
    (codes[asked], _), coding = cpu_seconds(lambda: model.infer(documents, workers=1))
    topics = [[word for word, _ in model.get_topic_words(k)] for k in range(TOPICS)]
    scores = {**counted.search(train_codes, codes), **counted.coherence(topics)}
    return {**scores, "seconds": seconds, "rate": len(asked) / coding}


def row_of(name, runs, peer):
    def mean(key):
        return np.mean([run[key] for run in runs])

    def score(key):
        if key not in runs[0]:
            return ""
        spread = np.ptp([run[key] for run in runs]) / 2
        return f"{mean(key):.3f}" + (f" ± {spread:.3f}" if len(runs) > 1 else "")

    return [
        name,
        *map(score, ("map", "p10", "gain", "npmi")),
        f"{mean('diversity'):.2f}",
        f"{mean('seconds'):.2f} (1/{peer['seconds'] / mean('seconds'):.1f})",
        f"{mean('rate'):,.0f} ({mean('rate') / peer['rate']:,.0f}×)",
    ]


def whole_command(rows, folder):
    """Wall seconds from raw text to a saved model: with no compiled kernels, then with them."""
    (folder / "train.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    command = [sys.executable, "-m", "dharm", "train", "train.jsonl", "-o", "model"]
    environment = {**os.environ, "NUMBA_CACHE_DIR": str(folder / "kernels")}
    for _ in range(2):
        started = time.perf_counter()
        subprocess.run([*command, "-q", "--overwrite"], cwd=folder, env=environment, check=True)
        yield time.perf_counter() - started


def compare(name, folder):
    train, test = CORPORA[name](protocol.data_folder())
    counted = protocol.Counted.of(train, test)
    print(f"{name}: {len(train):,} + {len(test):,} documents, {len(counted.words):,} words\n")
    corpus = dharm.ingest(counted.train, folder / "corpus", vocab=counted.words)
    with one_core():
        for options in VARIANTS.values():  # Imports and compilation are start-up.
            dharm.train(counted.train[:600], **options).transform(counted.test[:9])
        peer = run_tomotopy(counted)
        rows = [
            row_of(variant, [run_dharm(counted, corpus, options, seed) for seed in SEEDS], peer)
            for variant, options in VARIANTS.items()
        ]
        _, fitting = cpu_seconds(lambda: dharm.Harmonium(TOPICS).fit(counted.train))
    header = ["", "mAP", "P@10", "Gain", "NPMI", "Diversity", "Training CPU s", "Coded a second"]
    protocol.print_table(header, [*rows, row_of("tomotopy, 200 iterations", [peer], peer)])
    print(f"Harmonium.fit, which also stores the matrix: {fitting:.2f} CPU s", end=" ")
    print(f"(1/{peer['seconds'] / fitting:.1f})")
    first, second = whole_command(train, folder)
    print(f"dharm train on raw text, wall time: first run {first:.1f} s, second {second:.1f} s\n")


if __name__ == "__main__":
    for corpus_name in sys.argv[1:] or CORPORA:
        with tempfile.TemporaryDirectory() as scratch:
            compare(corpus_name, Path(scratch))
