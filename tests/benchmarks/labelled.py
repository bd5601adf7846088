"""Codes, topics and shares on labelled corpora, by dharm's words, beside its start and peers.

- mAP, P@10 and NPMI are as in protocol.py, at 50 topics.
- NMI is of each training document's largest share with its label, at as many topics as labels, and
  the agreement is the share of documents whose largest topic is the same under two seeds, after the
  best matching of topics.
- Mixtures join words drawn from two test documents of different newsgroups. The second group's
  share is the sum over those of 50 topics whose training documents are mostly of that group.

The peers get the counts of dharm's words. Times are of one core, after a warm-up, from a stored
corpus. With `--validation`, a tenth of the training documents replaces the test documents.
"""

import argparse
import logging
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import scipy.sparse
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import normalized_mutual_info_score
from sklearn.metrics.cluster import contingency_matrix
from threadpoolctl import threadpool_limits

import dharm
from tests.benchmarks import protocol

TOPICS = 50
SECOND_SHARES = (0, 0.1, 0.2, 0.3, 0.5)
MIXTURES, MIXED_WORDS = 500, 200
PEERS = ("Correspondence analysis", "NMF", "tomotopy")


def agreement(first, second):
    table = contingency_matrix(first, second)
    return table[linear_sum_assignment(-table)].sum() / table.sum()


def dharm_fit(corpus, counted, topics, seed, **options):
    """Its seconds, functions from counts to codes and to shares, and its topics' words."""
    model, seconds = protocol.cpu_seconds(
        lambda: dharm.train(corpus, topics=topics, seed=seed, **options)
    )

    def coder(kind):
        return lambda counts: model.set_params(kind=kind).transform(counts)

    return seconds, coder("code"), coder("shares"), [topic["words"] for topic in model.topics()]


def peer_fit(name, counted, topics, seed):
    from tests.benchmarks.peers import tools

    fit = tools.TOOLS[name](counted, topics, seed)

    def code(counts):
        return fit.codes if counts is counted.train else fit.coder(counts)()

    return fit.seconds, code, code, fit.topics


def second_shares(counted, shares):
    rng, labels = np.random.default_rng(0), counted.test_labels
    groups = np.unique(counted.train_labels)
    by_group = (groups[:, None] == counted.train_labels) @ shares(counted.train)
    group_of_topic = groups[by_group.argmax(axis=0)]
    long = np.flatnonzero(np.ravel(counted.test.sum(axis=1)) >= MIXED_WORDS // 2)
    pairs = rng.choice(long, (MIXTURES, 2))
    pairs = pairs[labels[pairs[:, 0]] != labels[pairs[:, 1]]]

    def drawn(row, words):
        own = counted.test[[row]]
        tokens = np.repeat(own.indices, own.data.astype(int))
        return np.bincount(rng.choice(tokens, words, len(tokens) < words), minlength=own.shape[1])

    found = []
    for second in (round(share * MIXED_WORDS) for share in SECOND_SHARES):
        mixed = [drawn(a, MIXED_WORDS - second) + drawn(b, second) for a, b in pairs]
        given = shares(scipy.sparse.csr_matrix(np.array(mixed)))
        own = (given * (group_of_topic == labels[pairs[:, [1]]])).sum(axis=1)
        found.append(np.mean(own / np.maximum(given.sum(axis=1), 1e-9)))
    return found


def measure(name, fit, counted, by_label):
    seconds, code, shares, words = fit(TOPICS, 0)
    found = counted.search(code(counted.train), code(counted.test[counted.queries]))
    row = [found["map"], found["p10"], counted.coherence(words)["npmi"], np.nan, np.nan]
    if by_label:
        labels = len(set(counted.train_labels))
        main = [fit(labels, seed)[2](counted.train).argmax(axis=1) for seed in (0, 1)]
        nmi = [normalized_mutual_info_score(counted.train_labels, topics) for topics in main]
        row[3:] = np.mean(nmi), agreement(*main)
    if name == "20news" and (shares(counted.train) >= 0).all():
        print(
            f"Shares given to a second group that has {SECOND_SHARES}:",
            np.round(second_shares(counted, shares), 3),
        )
    return [*row, seconds]


def main():
    parser = argparse.ArgumentParser("python -m tests.benchmarks.labelled", description=__doc__)
    parser.add_argument("--corpus", action="append", choices=protocol.LABELLED)
    parser.add_argument("--peer", action="append", default=[], choices=PEERS)
    parser.add_argument("--validation", action="store_true")
    arguments, rows = parser.parse_args(), []
    logging.getLogger("dharm").setLevel(logging.ERROR)
    with protocol.one_core(), threadpool_limits(1), tempfile.TemporaryDirectory() as scratch:
        for name in arguments.corpus or protocol.LABELLED:
            counted = protocol.Counted.by_dharm(*protocol.splits(name, arguments.validation))
            corpus = dharm.ingest(counted.train, Path(scratch, name), vocab=counted.words)
            dharm.train(counted.train[:600])
            fits = {
                "dharm": partial(dharm_fit, corpus, counted),
                "dharm, untrained": partial(dharm_fit, corpus, counted, epochs=0),
                **{peer: partial(peer_fit, peer, counted) for peer in arguments.peer},
            }
            for tool, fit in fits.items():
                print(name, tool, file=sys.stderr)
                scores = measure(name, fit, counted, name in protocol.FINELY_LABELLED)
                rows.append([name, tool, *(f"{x:.3f}".replace("nan", "") for x in scores)])
    header = ["Corpus", "Tool", "mAP", "P@10", "NPMI", "NMI", "Seeds agree", "CPU s"]
    protocol.print_table(header, rows)


if __name__ == "__main__":
    main()
