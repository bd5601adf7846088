"""One way to count and score, for dharm and its peers alike."""

import gzip
import json
import os
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer

from dharm.metrics import coherence, retrieval
from dharm.model.rows import SparseRows

QUERIES = 1000


def data_folder():
    folder = Path(os.environ.get("DHARM_DATA", Path(__file__).parents[3] / "shared/data"))
    if not folder.is_dir():
        print(f"skipped: the public corpora are not at {folder}; set DHARM_DATA")
        sys.exit(0)
    return folder


def records(path):
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        return list(map(json.loads, lines))


def newsgroups(folder):
    return records(folder / "20news/train.jsonl.gz"), records(folder / "20news/test.jsonl.gz")


def arxiv(folder):
    rows = [row for path in sorted(folder.glob("arxiv/*.jsonl.gz")) for row in records(path)]
    return [row for number, row in enumerate(rows) if number % 10], rows[::10]


@dataclass
class Counted:
    """Training and test counts over one vocabulary. Test documents query the training set."""

    train: object
    test: object
    words: np.ndarray
    train_labels: np.ndarray
    test_labels: np.ndarray

    @classmethod
    def of(cls, train, test):
        counter = CountVectorizer(
            token_pattern="[A-Za-z]{3,}", stop_words="english", min_df=5, max_df=0.5
        )
        texts, labels = (
            [[str(row[key]) for row in part] for part in (train, test)] for key in ("text", "label")
        )
        matrices = counter.fit_transform(texts[0]), counter.transform(texts[1])
        return cls(*matrices, counter.get_feature_names_out(), *map(np.array, labels))

    @property
    def queries(self):
        return np.random.default_rng(0).permutation(len(self.test_labels))[:QUERIES]

    def search(self, train_codes, query_codes):
        alike = self.test_labels[self.queries, None] == self.train_labels
        scores = retrieval.summarise(retrieval.histograms(query_codes, train_codes, alike))
        return {"map": scores["map"], "p10": scores["p10"]}

    def coherence(self, topics):
        """Of lists of words, best first, over the test documents."""
        column = {word: k for k, word in enumerate(self.words)}
        best = np.array([[column[w] for w in words[: coherence.TOP_WORDS]] for words in topics])
        rows = SparseRows(self.test.indptr, self.test.indices, self.test.data)
        together = coherence.cooccurrence([rows], best, len(self.words))
        return {"npmi": coherence.npmi(together, rows.size), "diversity": coherence.diversity(best)}


def print_table(header, rows):
    """In Markdown, as the docs show it."""
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |")
    print(flush=True)
