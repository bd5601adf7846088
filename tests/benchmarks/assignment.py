"""Which documents `dharm assign` gives a topic, for each pair of corpora.

A row is a model with the default settings. Under "Own" is the share of its corpus's test documents
that get a topic, and under "Starts" that of their first 14 words alone. Under each other corpus is
the share of its test documents that get none. Some of those are not foreign at all: clinc150 has
questions about banking, and the newsgroups discuss the news. No such pair is left out.

A corpus gives at most 12,000 training documents and 1,000 test documents, spread evenly. `--train`
makes tiny models, and `--estimated` uses the threshold of a model that stores none.

`--embeddings FOLDER` gives the four corpora of short texts their vectors from all-MiniLM-L6-v2, and
keeps those in a folder of this benchmark's own. "Starts" is then of vectors without a known word.
"""

import argparse
import dataclasses
import logging
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

import dharm
from dharm.commands.train import train_model
from dharm.model.document_fit import EVIDENCE
from tests.benchmarks import protocol
from tests.benchmarks.embeddings import embedded, table_of

TARGET = 0.9
SHORT = ("agnews", "banking77", "stackoverflow", "clinc150")
TEST_DOCUMENTS, START_WORDS = 1000, 14
CORPORA = {name: partial(protocol.splits, name) for name in protocol.LABELLED} | {
    name: lambda name=name: protocol.split(protocol.judged(name)[0])
    for name in ("cranfield", "cisi", "scifact")
}


def tables(name, most, folder):
    """Of the training and the test documents."""
    train, test = CORPORA[name]()
    rows = train + test
    every = table_of(rows, embedded(name, rows, folder)) if folder else texts(rows)
    for part, size in ((every[: len(train)], most), (every[len(train) :], TEST_DOCUMENTS)):
        yield part.take(np.linspace(0, len(part) - 1, min(size, len(part))).astype(int))


def texts(rows):
    return pa.table({"text": [row["text"] for row in rows]})


def without_topic(model, documents):
    return dharm.assign(model, documents)["topic"].null_count / len(documents)


def main():
    parser = argparse.ArgumentParser("python -m tests.benchmarks.assignment", description=__doc__)
    parser.add_argument("--train", type=int, default=12_000, metavar="DOCUMENTS")
    parser.add_argument("--estimated", action="store_true")
    parser.add_argument("--embeddings", type=Path, metavar="FOLDER")
    arguments = parser.parse_args()
    logging.getLogger("dharm").setLevel(logging.ERROR)
    trains, tests = {}, {}
    folder = arguments.embeddings
    for name in SHORT if folder else CORPORA:
        trains[name], tests[name] = tables(name, arguments.train, folder)
    out_of_scope = protocol.records(protocol.data_folder() / "clinc150/oos.jsonl.gz")
    rows, own, foreign, notes = [], [], [], []
    for name, train in trains.items():
        model = train_model(train, vectors="embedding" if folder else None)
        if arguments.estimated:
            model = dataclasses.replace(
                model, record=model.record | dict.fromkeys(EVIDENCE.values())
            )
        none = {other: without_topic(model, test) for other, test in tests.items()}
        words = (text.split()[:START_WORDS] for text in tests[name]["text"].to_pylist())
        starts = tests[name].set_column(
            0, "text", [["qqq" if folder else " ".join(w) for w in words]]
        )
        own.append(1 - none.pop(name))
        foreign += none.values()
        cells = [own[-1], 1 - without_topic(model, starts), *map(none.get, tests)]
        rows.append([name, *("" if share is None else f"{share:.2f}" for share in cells)])
        if name == "clinc150" and not folder:
            share = without_topic(model, texts(out_of_scope))
            notes.append(f"Out-of-scope rows of clinc150 that get none: {share:.3f}")
    protocol.print_table(["Model", "Own", "Starts", *tests], rows)
    for what, shares in (("Own documents with a topic", own), ("Foreign ones with none", foreign)):
        reached = sum(share >= TARGET for share in shares)
        print(
            f"{what}: mean {np.mean(shares):.3f}, least {min(shares):.3f}; "
            f"{reached} of {len(shares)} reach {TARGET}"
        )
    print(*notes, sep="\n")


if __name__ == "__main__":
    main()
