"""What many topics cost, and whether they are distinct and readable. It takes about three minutes.

CPU seconds are of the whole `dharm train` command on one core, from a stored corpus. The other
figures are of each topic's ten best words, and of the documents' largest shares:

- Distinct words: among all topics' lists, and among their first words.
- Near duplicates: topics that have at least seven words in common with another.
- Empty: topics that are nearest to fewer than five training documents.
- NPMI: of 500 topics drawn at random, over every other document of the corpus.
- Same label: the chance that two documents of one topic have the same primary category.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import scipy.sparse

import dharm
from dharm.analysis import coherence
from dharm.store.corpus import open_corpus, read_shard
from dharm.store.model import load_model
from tests.benchmarks import protocol

SHOWN = 20
HEADER = ["Corpus", "Topics", "CPU s", "Ratio", "Distinct words", "Distinct first words"]
HEADER += ["Near duplicates", "Empty", "Median documents", "Median stability"]
HEADER += ["NPMI", "Same label"]


def trained(corpus, output, topics, *options):
    command = [sys.executable, "-m", "dharm", "train", corpus, "-o", output, "--overwrite"]
    command += ["--topics", str(topics), *options]
    with protocol.one_core():
        return protocol.cpu_seconds(lambda: subprocess.run(command, check=True))[1]


def near_duplicates(best):
    ends = np.arange(len(best) + 1) * best.shape[1]
    lists = scipy.sparse.csr_array((np.ones(best.size, np.int8), best.ravel(), ends))
    return int(np.sum((lists @ lists.T >= 7).sum(axis=1) > 1))


def same_label(topics, labels):
    table = scipy.sparse.csr_array((np.ones(len(topics)), (topics, labels)))
    sizes = table.sum(axis=1)
    alike = (table.power(2).sum(axis=1) - sizes) / np.maximum(sizes - 1, 1)
    return alike.sum() / sizes[sizes > 1].sum()


def figures(model, corpus, labels):
    best, rng = model.best_rows(coherence.TOP_WORDS), np.random.default_rng(0)
    drawn, coder = rng.permutation(best)[:500], model.coder("shares")
    together, largest, codes = 0, [], np.unique(labels, return_inverse=True)[1]
    for shard in corpus.shards:
        documents = read_shard(corpus.location, shard)
        batch = model.features.batch(documents.take(np.arange(0, len(documents), 2)))
        together += coherence.cooccurrence(batch, drawn, model.layout.states)
        topics, shares = coder.coding.leading(batch, batch, coder.table)
        own = codes[np.array(documents.ids.to_pylist()[::2], int)]
        largest.append((topics[np.arange(len(own)), shares.argmax(axis=1)], own))
    topics, own = np.concatenate(largest, axis=1)
    return [
        f"{len(np.unique(best)):,}",
        f"{len(np.unique(best[:, 0])):,}",
        near_duplicates(best),
        int(np.sum(model.members < 5)),
        round(np.median(model.members)),
        f"{np.median(model.stability):.2f}",
        f"{coherence.npmi(together, len(topics)):.3f}",
        f"{same_label(topics, own):.3f}",
    ]


def main():
    parser = argparse.ArgumentParser("python -m tests.benchmarks.many_topics", description=__doc__)
    parser.add_argument("--units", action="append", default=[], help="train with so many too")
    arguments, rows = parser.parse_args(), []
    arxiv = [row for part in protocol.splits("arxiv") for row in part]
    tables = {
        "arXiv": (pa.Table.from_pylist(arxiv), 1000),
        "large": (protocol.large_corpus(), 10_000),
    }
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch, "model")
        for name, (table, many) in tables.items():
            texts = pa.table({"id": list(map(str, range(len(table)))), "text": table["text"]})
            dharm.ingest(texts, corpus := Path(scratch, name))
            if not rows:  # Compiles the kernels.
                trained(corpus, output, 300, "--epochs", "0.01")
            runs, seconds = [(50,), (many,), *((many, "--units", n) for n in arguments.units)], []
            for run in runs:
                seconds.append(trained(corpus, output, *run))
                costs = f"{seconds[-1]:.1f}", f"{seconds[-1] / seconds[0]:.2f}"
                found = figures(load_model(output), open_corpus(corpus), table["label"].to_pylist())
                rows.append([name, " ".join(map(str, run)), *costs, *found])
        for topic in np.random.default_rng(0).choice(dharm.topics(output), SHOWN, replace=False):
            print(f"{topic['id']:5}", " ".join(topic["words"]))
    protocol.print_table(HEADER, rows)


if __name__ == "__main__":
    main()
