"""Which documents `dharm assign` gives a topic, for each pair of corpora.

A row is a model with the default settings. Under "Own" is the share of its corpus's test documents
that get a topic, and under "Starts" that of their first 14 words alone. Under each other corpus is
the share of its test documents that get none. Some of those are not foreign at all: clinc150 has
questions about banking, and the newsgroups discuss the news. No such pair is left out.

A corpus gives at most 12,000 training documents and 1,000 test documents, spread evenly. `--train`
makes tiny models, and `--estimated` uses the threshold of a model that stores none.
"""

import argparse
import dataclasses
import logging
from functools import partial

import numpy as np
import pyarrow as pa

import dharm
from dharm.commands.train import train_model
from tests.benchmarks import protocol

TARGET = 0.9
TEST_DOCUMENTS, START_WORDS = 1000, 14
CORPORA = {name: partial(protocol.splits, name) for name in protocol.LABELLED} | {
    name: lambda name=name: protocol.split(protocol.judged(name)[0])
    for name in ("cranfield", "cisi", "scifact")
}


def texts(rows, most):
    chosen = np.linspace(0, len(rows) - 1, min(most, len(rows))).astype(int)
    return [rows[row]["text"] for row in chosen]


def without_topic(model, documents):
    return dharm.assign(model, pa.array(documents))["topic"].null_count / len(documents)


def main():
    parser = argparse.ArgumentParser("python -m tests.benchmarks.assignment", description=__doc__)
    parser.add_argument("--train", type=int, default=12_000, metavar="DOCUMENTS")
    parser.add_argument("--estimated", action="store_true")
    arguments = parser.parse_args()
    logging.getLogger("dharm").setLevel(logging.ERROR)
    trains, tests = {}, {}
    for name, load in CORPORA.items():
        trains[name], tests[name] = map(texts, load(), (arguments.train, TEST_DOCUMENTS))
    out_of_scope = protocol.records(protocol.data_folder() / "clinc150/oos.jsonl.gz")
    rows, own, foreign, notes = [], [], [], []
    for name, train in trains.items():
        model = train_model(pa.array(train))
        if arguments.estimated:
            model = dataclasses.replace(model, record=model.record | {"least_fit": None})
        none = {other: without_topic(model, test) for other, test in tests.items()}
        starts = [" ".join(text.split()[:START_WORDS]) for text in tests[name]]
        own.append(1 - none.pop(name))
        foreign += none.values()
        cells = [own[-1], 1 - without_topic(model, starts), *map(none.get, tests)]
        rows.append([name, *("" if share is None else f"{share:.2f}" for share in cells)])
        if name == "clinc150":
            share = without_topic(model, [row["text"] for row in out_of_scope])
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
