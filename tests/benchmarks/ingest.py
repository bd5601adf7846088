"""Ingest of arXiv's abstracts: `python -m tests.benchmarks.ingest [--files N] [--beside CHECKOUT]`.

By default it runs on one core beside scikit-learn's CountVectorizer. With `--beside` it runs beside
another checkout of dharm, on JSON Lines, CSV and Parquet, and gives the peak memory at once and at
ten times the input. `--files 2` then takes about a minute.
"""

import argparse
import gzip
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
from sklearn.feature_extraction.text import CountVectorizer

import dharm
from tests.benchmarks import protocol
from tests.benchmarks.protocol import cpu_seconds, one_core

REPEATS = 2
HERE = Path(__file__).parents[2]
# A child's peak memory starts from its parent's, so a small process stands between.
LAUNCHER = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=sys.stderr)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print([time.perf_counter() - started, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024])
"""
PEER_OPTIONS = {"stop_words": "english", "token_pattern": "[a-z]{3,}"}
PEER_SCRIPT = f"""
import gzip, json, sys
from sklearn.feature_extraction.text import CountVectorizer
texts = (json.loads(line)["text"] for path in sys.argv[1:] for line in gzip.open(path))
CountVectorizer(**{PEER_OPTIONS}).fit_transform(texts)
"""


def read(paths):
    for path in paths:
        with gzip.open(path) as lines:
            yield from (json.loads(line)["text"] for line in lines)


def count_by_peer(texts):
    return CountVectorizer(**PEER_OPTIONS).fit_transform(texts)


def least_seconds(work):
    return min(cpu_seconds(work)[1] for _ in range(REPEATS))


def in_new_process(*arguments):
    return least_seconds(lambda: subprocess.run([sys.executable, *arguments], check=True))


def compare(paths, output):
    def ingest(**options):
        return least_seconds(lambda: dharm.ingest(paths, output, overwrite=True, **options))

    texts = list(read(paths))
    corpus = dharm.ingest(paths, output)  # Imports and compilation are start-up.
    print(f"{len(texts):,} abstracts; {corpus.tokens:,} tokens for dharm,", end=" ")
    print(f"{count_by_peer(texts).sum():,} for CountVectorizer\n")
    from_files = least_seconds(lambda: count_by_peer(read(paths)))
    yield "From the files; dharm also writes the corpus", ingest(), from_files
    yield "The same with `--no-snippets`", ingest(snippets=False), from_files
    yield "dharm with `--stem --phrases`", ingest(stem=True, phrases=True), from_files
    yield (
        "Counting alone, from strings in memory",
        least_seconds(lambda: corpus.schema.tokeniser.count(texts)),
        least_seconds(lambda: count_by_peer(texts)),
    )
    yield (
        "From the files, with each program's start-up",
        in_new_process("-m", "dharm", "ingest", *paths, "-o", output, "--overwrite", "-q"),
        in_new_process("-c", PEER_SCRIPT, *paths),
    )


def write_formats(rows, folder, copies):
    """The same rows, so many times over, in each format."""
    table = pa.Table.from_pylist(rows)
    paths = [Path(folder, f"{copies}x.{suffix}") for suffix in ("jsonl", "csv", "parquet")]
    lines = "".join(json.dumps(row) + "\n" for row in rows)
    with paths[0].open("w") as file:
        file.writelines([lines] * copies)
    repeated = pa.concat_tables([table] * copies)
    pyarrow.csv.write_csv(repeated, paths[1])
    pyarrow.parquet.write_table(repeated, paths[2])
    return paths


def run_ingest(checkout, path, *options):
    """Seconds on the clock and of CPU, and the peak MiB of the largest process."""
    command = [sys.executable, "-m", "dharm", "ingest", path, "-o", f"{path}.corpus", *options]
    launched = subprocess.run(
        [sys.executable, "-c", LAUNCHER, *command, "--overwrite", "-q"],
        cwd=checkout,
        env=os.environ | {"PYTHONPATH": str(checkout)},
        stdout=subprocess.PIPE,
        check=True,
    )
    shutil.rmtree(f"{path}.corpus")
    return json.loads(launched.stdout)


def compare_checkouts(files, other, scratch, workers):
    columns = ("id", "date", "label", "title", "text")
    rows = [{key: row[key] for key in columns} for path in files for row in protocol.records(path)]
    options, table = ["--workers", workers] if workers else [], []
    for once, tenfold in zip(*(write_formats(rows, scratch, n) for n in (1, 10)), strict=True):
        # The first run of each fills the cache of compiled kernels.
        runs = [[run_ingest(c, once, *options) for c in (HERE, other)] for _ in range(1 + REPEATS)]
        ours, theirs = np.min(runs, axis=0)
        peak = run_ingest(HERE, tenfold, *options)[2]
        times = [f"{a:.2f} / {b:.2f}" for a, b in zip(ours[:2], theirs[:2], strict=True)]
        table.append(
            [once.suffix, *times, f"{ours[2]:.0f}", f"{peak:.0f}", f"{peak / ours[2]:.2f}×"]
        )
    print(f"{len(rows):,} abstracts; times are this checkout's / the other's\n")
    protocol.print_table(["", "Seconds", "CPU s", "Peak MiB", "At 10×", "Growth"], table)


def compare_with_peer(files, scratch):
    with one_core():
        rows = [
            [name, f"{ours:.2f}", f"{theirs:.2f}", f"{theirs / ours:.1f}×"]
            for name, ours, theirs in compare(files, Path(scratch, "corpus"))
        ]
    protocol.print_table(["", "dharm, CPU s", "CountVectorizer", "Speed"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--files", type=int, help="read only so many of the monthly files")
    parser.add_argument("--beside", type=Path, help="the folder of another checkout")
    parser.add_argument("--workers", help="for both checkouts (default: their own choice)")
    chosen = parser.parse_args()
    files = sorted(protocol.data_folder().glob("arxiv/*.jsonl.gz"))[: chosen.files]
    with tempfile.TemporaryDirectory() as scratch:
        if chosen.beside:
            compare_checkouts(files, chosen.beside.resolve(), scratch, chosen.workers)
        else:
            compare_with_peer(files, scratch)
