"""Ingest beside scikit-learn's CountVectorizer on one core: `python -m tests.benchmarks.ingest`.

Both count the abstracts of arXiv, in words of three letters or more without English stop words.
A number as argument reads only so many of the files.

Times are the better of two runs. dharm also writes the corpus, while CountVectorizer stores
nothing, and neither stems nor finds phrases.
"""

import gzip
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from sklearn.feature_extraction.text import CountVectorizer

import dharm
from tests.benchmarks import protocol
from tests.benchmarks.protocol import cpu_seconds, one_core

REPEATS = 2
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


if __name__ == "__main__":
    files = sorted(protocol.data_folder().glob("arxiv/*.jsonl.gz"))
    files = files[: int(sys.argv[1])] if sys.argv[1:] else files
    with tempfile.TemporaryDirectory() as scratch, one_core():
        rows = [
            [name, f"{ours:.2f}", f"{theirs:.2f}", f"{theirs / ours:.1f}×"]
            for name, ours, theirs in compare(files, Path(scratch, "corpus"))
        ]
    protocol.print_table(["", "dharm, CPU s", "CountVectorizer", "Speed"], rows)
