"""Search beside bm25s: `python -m tests.benchmarks.search quality|speed [DOCUMENTS]`.

bm25s has dharm's k₁ and b, Snowball's stems and scikit-learn's stop words.

- quality: nDCG@10 on three judged collections, and the share of ten hits for an example document
  that have its label. Models have the default settings, and scores are means of SEEDS.
- speed: on the large corpus, or on so many of its documents, with the indexes open and one thread.
  Both tools' times include reading the query, and dharm's its snippets and reasons. The queries are
  random documents' titles, and two words of each.
"""

import sys
import tempfile
from functools import partial
from pathlib import Path
from timeit import timeit

import bm25s
import numpy as np
import pyarrow as pa
import Stemmer
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS
from threadpoolctl import threadpool_limits

import dharm
from dharm import tuning
from tests.benchmarks.protocol import (
    FINELY_LABELLED,
    cpu_seconds,
    judged,
    large_corpus,
    ndcg,
    print_table,
    splits,
)

MATCHES = ("both", "words", "topics")
SEEDS, QUERIES, TOP = (0, 1, 2), 300, 10

tokenised = partial(
    bm25s.tokenize,
    stopwords=list(ENGLISH_STOP_WORDS),
    stemmer=Stemmer.Stemmer("english"),
    show_progress=False,
)


def peer_index(texts):
    peer = bm25s.BM25(k1=tuning.search.saturation, b=tuning.search.length_normalisation)
    peer.index(tokenised(texts), show_progress=False)
    return peer


def peer_rows(peer, text, top=TOP):
    query = tokenised([text], return_ids=False)
    return peer.retrieve(query, k=top, show_progress=False).documents[0].tolist()


def mean_scores(table, score):
    """For each way of matching, of `score(search)`."""
    searchers = (dharm.Searcher(dharm.train(table, seed=seed), table) for seed in SEEDS)
    scores = [[score(partial(one.search, match=match)) for match in MATCHES] for one in searchers]
    return np.mean(scores, axis=0).tolist()


def by_text(name):
    documents, queries = judged(name)
    table = pa.Table.from_pylist(documents)
    peer = peer_index(table["text"].to_pylist())

    def score(search):
        return np.mean([ndcg([hit["id"] for hit in search(text)], ids) for text, ids in queries])

    theirs = score(lambda text: [documents[row] for row in peer_rows(peer, text)])
    return [*mean_scores(table, score), theirs]


def by_example(name):
    documents = splits(name)[0]
    texts, labels = ([row[key] for row in documents] for key in ("text", "label"))
    peer, examples = peer_index(texts), np.random.default_rng(0).permutation(len(texts))[:QUERIES]

    def score(search):
        pairs = ((row, int(hit["id"])) for row in examples.tolist() for hit in search(like=row))
        return sum(labels[row] == labels[found] for row, found in pairs) / (TOP * QUERIES)

    def peer_search(like):
        return [{"id": row} for row in peer_rows(peer, texts[like], TOP + 1) if row != like][:TOP]

    return [*mean_scores(pa.table({"text": texts}), score), score(peer_search)]


def quality():
    tasks = {
        "nDCG@10": (by_text, ("cranfield", "cisi", "scifact")),
        "P@10 by example": (by_example, FINELY_LABELLED),
    }
    for title, (task, names) in tasks.items():
        rows = [[name, *(f"{score:.3f}" for score in task(name))] for name in names]
        print_table([title, *MATCHES, "bm25s"], rows)


def median_time(ask, queries):
    """In milliseconds. The median passes over the first query, which loads what is needed."""
    return 1e3 * np.median([timeit(partial(ask, query), number=1) for query in queries])


def speed(folder, documents=None):
    table = large_corpus()[:documents]
    titles = table["title"].to_pylist()
    fields = {"text": ["title", "text"], "category": "label", "time": "date"}
    corpus = dharm.ingest(table, folder / "corpus", **fields)
    model = dharm.train(corpus, epochs=min(1, 100_000 / len(table)))
    opening = partial(dharm.Searcher, model, corpus, index=folder / "index")
    making, (searcher, loading) = cpu_seconds(opening)[1], cpu_seconds(opening)
    texts = list(map(" ".join, zip(titles, table["text"].to_pylist(), strict=True)))
    peer, peer_making = cpu_seconds(partial(peer_index, texts))
    size = sum(path.stat().st_size for path in (folder / "index").rglob("*.arrows"))
    print(f"{len(table):,} documents. CPU time to make an index of {size / 1e6:.0f} MB from the")
    print(f"corpus: {making:.1f} s, and to open it: {loading:.1f} s. bm25s: {peer_making:.1f} s.\n")
    compare_queries(searcher, peer, titles)


def compare_queries(searcher, peer, titles):
    compiled = bm25s.BM25(backend="numba")
    vars(compiled).update(vars(peer), backend="numba")
    tools = {f"dharm, {match}": partial(searcher.search, match=match) for match in MATCHES}
    tools["dharm, both, since 2015"] = partial(searcher.search, where="date>=2015")
    tools |= {"bm25s": partial(peer_rows, peer), "bm25s with Numba": partial(peer_rows, compiled)}
    chosen = [titles[row] for row in np.random.default_rng(0).permutation(len(titles))[:QUERIES]]
    pairs = [" ".join([word for word in title.split() if len(word) > 4][:2]) for title in chosen]
    kinds = chosen, list(filter(None, pairs))
    with threadpool_limits(1):
        rows = [
            [name, *(f"{median_time(ask, queries):.1f}" for queries in kinds)]
            for name, ask in tools.items()
        ]
    print_table(["Median ms", "A title", "Two words"], rows)


if __name__ == "__main__":
    if sys.argv[1:2] != ["speed"]:
        quality()
    else:
        with tempfile.TemporaryDirectory(prefix="dharm-") as temporary:
            speed(Path(temporary), *map(int, sys.argv[2:]))
