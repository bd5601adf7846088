"""`python -m tests.benchmarks.scale [EXPERIMENT...] [--size 0.1]`, on Linux.

By default `vocabulary` and `corpus` run. `millions` needs 14 GB of memory and 12 GB of disk.
"""

import argparse
import contextlib
import json
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple
from pathlib import Path

import numpy as np

from dharm.kernels.rows import padded_width
from dharm.store.corpus import open_corpus
from dharm.training.memory import training_need
from tests.benchmarks.protocol import print_table
from tests.benchmarks.scale import zipf
from tests.benchmarks.scale.commands import run, train
from tests.parallel.processes import Processes

PAIRS = 3  # Two settings take turns this often, since a machine's speed drifts.


def ingested(folder, documents, words, swept=0):
    """A new corpus, and the cost of ingesting it."""
    shutil.rmtree(folder / "corpus", ignore_errors=True)
    files = zipf.write(folder / "input", int(documents), words, swept)
    cost = run("ingest", *files, "-o", folder / "corpus", "--workers", 2)
    shutil.rmtree(folder / "input")
    return folder / "corpus", cost


def stated(done, units=62):
    """The manual's MB for the driver and a worker of a run, in which no worker codes documents."""
    need = training_need(done.events[0]["states"], padded_width(units + 2), codes=False)
    return [(need.process + part) / 1e6 for part in (need.driver, need.worker)]


def print_ratios(header, small, large):
    rows = [
        [k, f"{small[k]:,.1f}", f"{large[k]:,.1f}", f"{large[k] / small[k]:.2f}"] for k in small
    ]
    print_table(["", *header, "Ratio"], rows)


def vocabulary(folder, size):
    corpora = {
        words: ingested(folder, 300_000 * size, words)[0].rename(folder / str(words))
        for words in (50_000, 1_000_000)
    }
    runs = {words: [] for words in corpora}
    for words in [*corpora] * PAIRS:
        runs[words].append(train(corpora[words], "--workers", 1, name=f"model-{words}"))
    figures = {
        "the whole command, s": lambda done: done.cost.seconds,
        "the whole command, CPU s": lambda done: done.cost.cpu,
        "before the steps, s": lambda done: done.started,
        "the steps, s": lambda done: done.epoch_seconds,
        "after the steps, s": lambda done: done.events[-1]["seconds"] - done.steps[-1]["seconds"],
        "rows a step": lambda done: done.mean("rows"),
        "driver MB": lambda done: done.cost.driver,
        "driver MB, by the manual": lambda done: stated(done)[0],
        "worker MB": lambda done: done.cost.worker,
        "worker MB, by the manual": lambda done: stated(done)[1],
    }
    small, large = (
        {name: np.median(list(map(figure, own))) for name, figure in figures.items()}
        | {"topics found": own[-1].recovered}
        for own in runs.values()
    )
    print_ratios([f"{words:,} words" for words in runs], small, large)


def corpus_size(folder, size):
    sizes, measured = (200_000 * size, 2_000_000 * size), []
    for documents in sizes:
        corpus, ingest = ingested(folder, documents, 50_000)
        done = train(corpus, "--workers", 2)
        codes = folder / "codes.npy"
        transform = run("transform", done.model, corpus, "-o", codes, "--workers", 2)
        codes.unlink()
        figures = {"an epoch, s": done.epoch_seconds}
        for name, cost in (("ingest", ingest), ("train", done.cost), ("transform", transform)):
            figures[f"{name}, s"] = cost.seconds
            figures[f"{name}, CPU s"] = cost.cpu
            figures[f"{name}, driver MB"] = cost.driver
            figures[f"{name}, worker MB"] = cost.worker
        measured.append(figures | {"topics found": done.recovered})
    print_ratios([f"{documents:,.0f} documents" for documents in sizes], *measured)


def millions(folder, size):
    """Ten million words, all of which occur. With 54 units, their weights pass 2 GiB."""
    words, units, swept = int(10e6 * size), 54, 40
    corpus, _ = ingested(folder, words / swept, words, swept)
    (new,), codes = zipf.write(folder / "new", 20_000, words), folder / "codes.npy"
    options, watching = ["--units", units, "--workers", 2], {"most": 14_000}
    # It is interrupted after two steps, and then resumed from the checkpoint.
    first = train(corpus, *options, stop_after=2, **watching)
    done = train(corpus, *options, "--resume", **watching)
    coding = run("transform", done.model, new, "-o", codes, "--workers", 2, **watching)
    costs = {"train, interrupted": first.cost, "train, resumed": done.cost, "transform": coding}
    rows = [[name, *(f"{x:,.0f}" for x in astuple(cost))] for name, cost in costs.items()]
    rows.append(["train, by the manual", "", "", *(f"{x:,.0f}" for x in stated(done, units)), ""])
    print_table(["", "s", "CPU s", "Driver MB", "Worker MB", "Together MB"], rows)
    states, codes = done.events[0]["states"], np.load(codes)
    print(f"{states:,} words, with {4 * states * units / 2**30:.2f} GiB of weights")
    print(f"resumed at step {done.steps[0]['step']}; {done.recovered} topics found")
    print(
        f"{zipf.neighbours_alike(codes):.1%} of new documents have a nearest one of their topic\n"
    )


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
    print_table(["", "Measured"], [*rows, ["Topics found", done.recovered]])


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
    "vocabulary": vocabulary,
    "corpus": corpus_size,
    "millions": millions,
    "tags": tags,
    "workers": workers,
    "capped": capped,
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("experiments", nargs="*", help=" ".join(EXPERIMENTS))
parser.add_argument("--size", type=float, default=1.0, help="scales the number of documents")
arguments = parser.parse_args()
for experiment in arguments.experiments or ["vocabulary", "corpus"]:
    print(f"{experiment}\n", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        EXPERIMENTS[experiment](Path(scratch), arguments.size)
