"""The papers' data sets, made from the public corpora.

They lie in the folder that DHARM_DATA names, beside 20news, which ../protocol.py describes. None
states a licence.

- 20news_w100/20news_w100.mat: Sam Roweis's reduction of 20 Newsgroups, in `data/` of GitHub's
  probml/pmtk3.
- nips12/bagofwords_nips.mat, words_nips.mat, authordoc_nips.mat and authors_nips.mat: Roweis's
  counts from Yann LeCun's scans, in Steyvers and Griffiths's Matlab Topic Modeling Toolbox, which
  is for research and education: `topictoolbox/` of GitHub's jonaschn/Matlab-Topic-Modeling-Toolbox.
- nips12/volumes.txt: each paper's volume, 0 to 12, one a line, from `data/nips/nips.pubs` of
  GitHub's pzczxs/GibbsTopicModels.
"""

import gzip
import json
import os
import tempfile
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

import numpy as np
import scipy.io
import scipy.sparse
import snowballstemmer
from scipy.special import xlogy
from sklearn.feature_extraction.text import CountVectorizer

import dharm

DATA = Path(os.environ.get("DHARM_DATA", Path(__file__).parents[4] / "shared/data"))
FIRST_YEAR = 1987
LEAST_PAPERS = 6  # "More than 5" leaves 125 authors and 873 papers.
KINDS = {"label": "category", "authors": "tags", "year": "time"}


@dataclass(frozen=True, eq=False)
class Bags:
    """Bags of words, and for each attribute an array with one value a document."""

    counts: scipy.sparse.csr_array  # (documents, words)
    words: np.ndarray
    attributes: dict[str, np.ndarray] = field(default_factory=dict)
    binary: bool = False  # Whether the words are a Bernoulli block.

    def __len__(self):
        return self.counts.shape[0]

    def rows(self, rows):
        attributes = {name: values[rows] for name, values in self.attributes.items()}
        return replace(self, counts=self.counts[rows], attributes=attributes)

    def columns(self, columns):
        """Only these words, and the documents that have one of them."""
        kept = replace(self, counts=self.counts[:, columns], words=self.words[columns])
        return kept.rows(np.flatnonzero(np.diff(kept.counts.indptr)))

    def split(self, training, seed):
        order = np.random.default_rng(seed).permutation(len(self))
        return self.rows(order[:training]), self.rows(order[training:])

    def words_alone(self):
        return replace(self, attributes={})

    def ingest(self, scratch):
        """The location of a new dharm corpus under the folder `scratch`."""
        folder = Path(tempfile.mkdtemp(dir=scratch))
        if not (self.attributes or self.binary):
            return dharm.ingest(self.counts, folder / "corpus", vocab=list(self.words)).location
        path = folder / "documents.jsonl"
        path.write_text("".join(json.dumps(record) + "\n" for record in self._records()))
        options = {KINDS[name]: name for name in self.attributes}
        options |= {"tags": "words"} if self.binary else {"vocab": list(self.words)}
        return dharm.ingest(path, folder / "corpus", **options).location

    def _records(self):
        attributes = {name: values.tolist() for name, values in self.attributes.items()}
        for row in range(len(self)):
            span = slice(*self.counts.indptr[row : row + 2])
            tokens = np.repeat(self.words[self.counts.indices[span]], self.counts.data[span])
            content = {"words": tokens.tolist()} if self.binary else {"text": " ".join(tokens)}
            yield content | {name: values[row] for name, values in attributes.items()}


def most_informative(bags, attribute, count):
    """The columns whose presence has the most mutual information with an attribute, best first.

    A document with several authors counts once for each.
    """
    pairs = [
        (row, value)
        for row, values in enumerate(bags.attributes[attribute])
        for value in np.atleast_1d(values)
    ]
    rows, values = zip(*pairs, strict=True)
    _, classes = np.unique(values, return_inverse=True)
    members = scipy.sparse.csr_array((np.ones(len(rows)), (classes, rows)))
    sizes = members.sum(axis=1)[:, None]
    present = (members @ (bags.counts > 0)).toarray()
    information = 0
    for joint in (present, sizes - present):
        expected = sizes * joint.sum(axis=0) / sizes.sum()
        information += xlogy(joint, joint / np.maximum(expected, 1e-300)).sum(axis=0)
    return np.argsort(-information, kind="stable")[:count]


def newsgroup_files():
    return DATA / "20news/train.jsonl.gz", DATA / "20news/test.jsonl.gz"


def read_posts(*paths):
    """The texts and the labels."""
    posts = []
    for path in paths:
        with gzip.open(path, "rt", encoding="utf-8") as lines:
            posts += map(json.loads, lines)
    return [post["text"] for post in posts], np.array([post["label"] for post in posts])


@cache
def stemmed_newsgroups():
    """All 18,846 posts, lower-cased, without stop words, and Porter-stemmed."""
    texts, labels = read_posts(*newsgroup_files())
    counter = CountVectorizer(stop_words="english", token_pattern="[a-z]{3,}", min_df=2)
    counts = scipy.sparse.csr_array(counter.fit_transform(texts))
    stems = snowballstemmer.stemmer("porter").stemWords(counter.get_feature_names_out())
    words, columns = np.unique(stems, return_inverse=True)
    merge = scipy.sparse.csr_array((np.ones_like(columns), (np.arange(len(stems)), columns)))
    return Bags(counts @ merge, words, {"label": labels})


def binary_newsgroups():
    """Roweis's 16,242 posts of 100 binary words, in four domains."""
    content = scipy.io.loadmat(DATA / "20news_w100/20news_w100.mat", squeeze_me=True)
    labels = content["groupnames"].astype(str)[content["newsgroups"] - 1]
    counts = scipy.sparse.csr_array(content["documents"].T, dtype=np.int64)
    return Bags(counts, content["wordlist"].astype(str), {"label": labels}, binary=True)


@cache
def nips():
    """1,740 papers and 13,649 words."""
    tokens = _nips_file("bagofwords")
    places = (tokens["DS"].astype(np.int64) - 1, tokens["WS"].astype(np.int64) - 1)
    counts = scipy.sparse.csr_array((np.ones_like(places[0]), places))
    return Bags(counts, _nips_file("words")["WO"].astype(str))


def prolific_nips():
    """The 873 papers of the 125 most prolific authors, with those authors and the year."""
    wrote = _nips_file("authordoc")["AD"].toarray() > 0
    prolific = wrote.sum(axis=1) >= LEAST_PAPERS
    names = _nips_file("authors")["AN"].astype(str)[prolific]
    authors = np.array([names[column].tolist() for column in wrote[prolific].T], dtype=object)
    years = FIRST_YEAR + np.loadtxt(DATA / "nips12/volumes.txt", dtype=np.int64)
    papers = replace(nips(), attributes={"authors": authors, "year": years})
    return papers.rows(np.flatnonzero(wrote[prolific].any(axis=0)))


def _nips_file(name):
    return scipy.io.loadmat(DATA / f"nips12/{name}_nips.mat", squeeze_me=True)
