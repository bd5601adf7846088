"""`python -m tests.benchmarks.scale [EXPERIMENT...] [--size 0.1]`: Linux, and 12 GB of disk."""

import argparse
import contextlib
import json
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from dharm.store.corpus import open_corpus
from tests.benchmarks.protocol import print_table
from tests.benchmarks.scale import zipf
from tests.benchmarks.scale.commands import run, train
from tests.parallel.processes import Processes

PAIRS = 3  # Two settings take turns this often, since a machine's speed drifts.


def ingested(folder, documents, words):
    """A new corpus, and the cost of ingesting it."""
    shutil.rmtree(folder / "corpus", ignore_errors=True)
    files = zipf.write(folder / "input", int(documents), words)
    cost = run("ingest", *files, "-o", folder / "corpus", "--workers", 2)
    shutil.rmtree(folder / "input")
    return folder / "corpus", cost


def vocabulary(folder, size):
    corpora = {
        words: ingested(folder, 300_000 * size, words)[0].rename(folder / str(words))
        for words in (50_000, 1_000_000)
    }
    runs = {words: [] for words in corpora}
    options = ["--topics", 100, "--workers", 1]
    for words in [*corpora] * PAIRS:
        runs[words].append(train(corpora[words], *options, name=f"model-{words}"))
    small, large = (np.array([r.nanoseconds_per_token for r in own]) for own in runs.values())
    rows = []
    for (words, own), times in zip(runs.items(), (small, large), strict=True):
        speed = f"{np.median(times):.0f} ({np.median(times) / np.median(small):.2f}×)"
        step = (f"{own[0].mean(key):,.0f}" for key in ("documents", "rows"))
        whole = np.median([r.cost.seconds for r in own])
        rows.append([f"{words:,}", speed, *step, f"{whole:.0f}", own[-1].recovered])
    header = ["Words", "ns a token", "Documents a step", "Rows a step", "Whole command, s", "Found"]
    print_table(header, rows)
    print("A token's time, pair by pair:", *(f"{x:.2f}" for x in large / small), "\n")


def corpus_size(folder, size):
    measured, found = [], []
    for documents in (1e6 * size, 1e7 * size):
        corpus, ingest = ingested(folder, documents, 50_000)
        done = train(corpus, "--epochs", 1, "--workers", 2)
        codes = folder / "codes.npy"
        transform = run("transform", done.model, corpus, "-o", codes, "--workers", 2)
        codes.unlink()
        found.append(done.recovered)
        figures = {"an epoch, s": done.epoch_seconds}
        for name, cost in (("ingest", ingest), ("train", done.cost), ("transform", transform)):
            figures[f"{name}, s"] = cost.seconds
            figures[f"{name}, driver MB"] = cost.driver
            figures[f"{name}, worker MB"] = cost.worker
        measured.append(figures)
    small, large = measured
    rows = [
        [k, f"{small[k]:,.1f}", f"{large[k]:,.1f}", f"{large[k] / small[k]:.2f}"] for k in small
    ]
    header = ["", f"{1e6 * size:,.0f} documents", f"{1e7 * size:,.0f} documents", "Ratio"]
    print_table(header, [*rows, ["topics found", *found, ""]])


def capped(folder, size):
    corpus, _ = ingested(folder, 4e6 * size, 1_000_000)
    with contextlib.closing(Processes(folder)) as processes:
        processes.scheduler()
        # Each has a nanny, which kills it at 95% of the limit.
        nannies = [processes.worker("--nanny", "--memory-limit", "1GB") for _ in range(2)]
        with processes.client() as client:
            client.wait_for_workers(2, timeout=120)
            before = set(client.nthreads())
            place = ["--scheduler", processes.scheduler_file]
            done = train(corpus, *place, others=nannies)
            codes, (new,) = folder / "codes.npy", zipf.write(folder / "new", 100_000, 1_000_000)
            coding = run("transform", done.model, new, "-o", codes, *place, others=nannies)
            restarted = len(before - set(client.nthreads()))
            client.shutdown()
    end = done.events[-1]
    figures = {
        "Documents": 4e6 * size,
        "Words": done.events[0]["states"],
        "The corpus's counts in memory, MB": 8e-6 * open_corpus(corpus).entries,
        "train, s": done.cost.seconds,
        "Of that, waiting for shards and storing": end["storage"],
        "train, worker MB": done.cost.worker,
        "train, driver MB": done.cost.driver,
        "transform of 100,000 documents, s": coding.seconds,
        "train and transform, worker MB": coding.worker,
        "Workers killed": restarted,
    }
    rows = [[name, f"{figure:,.0f}"] for name, figure in figures.items()]
    print_table(["", "Measured"], [*rows, ["Found", done.recovered]])


def workers(folder, size):
    """At the batch that ten million documents get by default."""
    corpus, _ = ingested(folder, 400_000 * size, 50_000)
    options = ["--batch", 16_384, "--epochs", 1, "--workers"]
    runs = {1: [], 2: [], 16: []}
    for count in (1, 2) * PAIRS + (16,):
        runs[count].append(train(corpus, *options, count))
    seconds = {count: np.array([r.per_step("seconds") for r in runs[count]]) for count in runs}
    moved = {count: runs[count][0].per_step("bytes") for count in runs}
    alone = np.median(seconds[1])
    rows = [
        [
            count,
            f"{1000 * np.median(seconds[count]):.0f}",
            f"{alone / np.median(seconds[count]):.2f}",
            f"{moved[count] / 1e6:.1f}",
            f"{moved[count] / moved[2]:.2f}",
        ]
        for count in runs
    ]
    print_table(["Workers", "ms a step", "Speed-up", "Driver MB a step", "Against 2 workers"], rows)
    print("Two workers against one, pair by pair:", *(f"{x:.2f}" for x in seconds[1] / seconds[2]))
    with ThreadPoolExecutor() as threads:
        pair = threads.map(lambda name: train(corpus, *options, 1, name=name), ["one", "other"])
        ceiling = sum(alone / done.per_step("seconds") for done in pair)
    print(f"Two separate runs of one worker, side by side: {ceiling:.2f} times the work of one\n")


def tags(folder, size):
    """What a field of 200,000 states adds to a step: as 100 words, or as 4 authors."""
    documents = int(60_000 * size)
    small, large = (zipf.counts(documents, words, words) for words in (5000, 200_000))
    authors = np.random.default_rng(0).integers(200_000, size=(documents, 4)).astype(str).tolist()
    with (folder / "input.jsonl").open("w") as file:
        for row, names in enumerate(authors):
            text, more = (
                " ".join(map(str, m.indices[slice(*m.indptr[row : row + 2])]))
                for m in (small, large)
            )
            file.write(json.dumps({"text": text, "more": more, "authors": names}) + "\n")
    fields = {
        "neither": [],
        "words": ["--text", "more", "--apart"],
        "authors": ["--tags", "authors"],
    }
    rows = []
    for name, flags in fields.items():
        reading = ["--text", "text", *flags, "--digits", "--min-length", 1, "--overwrite"]
        run("ingest", folder / "input.jsonl", "-o", folder / "corpus", *reading)
        options = ["--min-df", 1, "--batch", 2048, "--epochs", 1, "--workers", 1]
        runs = [train(folder / "corpus", "--objective", kind, *options) for kind in ("pl", "ml")]
        states = runs[0].events[0]["states"]
        rows.append([name, f"{states:,}", *(f"{1000 * r.per_step('seconds'):.0f}" for r in runs)])
    print_table(["Beside 5,000 words", "States", "PL, ms a step", "ML, ms a step"], rows)


EXPERIMENTS = {
    "tags": tags,
    "vocabulary": vocabulary,
    "workers": workers,
    "corpus": corpus_size,
    "capped": capped,
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("experiments", nargs="*", help=" ".join(EXPERIMENTS))
parser.add_argument("--size", type=float, default=1.0, help="scales the number of documents")
arguments = parser.parse_args()
for experiment in arguments.experiments or EXPERIMENTS:
    print(f"{experiment}\n", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        EXPERIMENTS[experiment](Path(scratch), arguments.size)
