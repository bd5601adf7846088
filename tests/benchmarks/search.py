"""Search beside gensim and scikit-learn: `python -m tests.benchmarks.search [DOCUMENTS]`.

All three search the same float32 codes exactly, on one thread. The peers are handed a ready code
and give row numbers; dharm's times include reading the query and fetching ids and snippets.

The documents are generated, the model has 50 topics, and the times are over 30 queries.
"""

import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from gensim.similarities import MatrixSimilarity
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import normalize
from threadpoolctl import threadpool_limits

import dharm

TOPICS, WORDS, LENGTH, QUERIES, TOP = 50, 20_000, 30, 30, 10
LETTERS = np.array(list("bcdfghjklmnpqrstvwxz"))


def texts(count, rng):
    """Each draws most of its words from one of TOPICS stretches of the vocabulary."""
    digits = np.arange(WORDS)[:, None] // len(LETTERS) ** np.arange(4) % len(LETTERS)
    words = np.array(["".join(row) for row in LETTERS[digits]], object)
    own = WORDS // TOPICS
    for start in range(0, count, 50_000):
        shape = (min(50_000, count - start), LENGTH)
        topics = rng.integers(TOPICS, size=(shape[0], 1))
        topics = np.where(rng.random(shape) < 0.7, topics, rng.integers(TOPICS, size=shape))
        yield from map(" ".join, words[topics * own + (own * rng.random(shape) ** 2).astype(int)])


def timed(work):
    started = time.perf_counter()
    result = work()
    return result, time.perf_counter() - started


def report(name, ask, queries):
    ask(queries[0])
    results, seconds = zip(*(timed(lambda q=query: ask(q)) for query in queries), strict=True)
    print(f"| {name} | {1e3 * np.median(seconds):.1f} | {1e3 * max(seconds):.1f} |")
    return results


def main(documents, folder):
    rng = np.random.default_rng(0)
    with (folder / "texts.jsonl").open("w") as file:
        file.writelines(json.dumps({"text": text}) + "\n" for text in texts(documents, rng))
    corpus = dharm.ingest(folder / "texts.jsonl", folder / "corpus")
    model = dharm.train(corpus, topics=TOPICS, epochs=min(1, 100_000 / documents))
    _, first = timed(lambda: dharm.Searcher(model, corpus, index=folder / "index"))
    searcher, again = timed(lambda: dharm.Searcher(model, corpus, index=folder / "index"))
    size = sum(path.stat().st_size for path in (folder / "index").rglob("*") if path.is_file())
    print(f"{documents:,} documents, {TOPICS} topics, an index of {size / 1e6:.0f} MB")
    print(f"making and loading it: {first:.1f} s; loading it: {again:.1f} s\n")

    queries = list(texts(QUERIES, rng))
    codes, asked = normalize(model.transform(corpus)), normalize(model.transform_texts(queries))
    similarity = MatrixSimilarity(None, num_features=TOPICS, num_best=TOP, corpus_len=documents)
    similarity.index = codes
    # Among unit vectors this orders as the cosine does, and is scikit-learn's faster path.
    neighbours = NearestNeighbors(n_neighbors=TOP, algorithm="brute").fit(codes)
    print("| Query | Median ms | Slowest ms |\n| --- | --- | --- |")
    with threadpool_limits(1):
        ours = report("dharm, a text", lambda text: searcher.search(text, top=TOP), queries)
        ids = rng.integers(documents, size=QUERIES).tolist()
        report("dharm, an id", lambda id: searcher.search(like=id, top=TOP), ids)
        theirs = report("gensim MatrixSimilarity", similarity.__getitem__, asked)
        report("scikit-learn NearestNeighbors", lambda q: neighbours.kneighbors(q[None]), asked)
    shared = [
        len({int(hit["id"]) for hit in hits} & {row for row, _ in found})
        for hits, found in zip(ours, theirs, strict=True)
    ]
    print(f"\nresults shared with gensim: {np.mean(shared) / TOP:.1%}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="dharm-") as temporary:
        main(int(sys.argv[1]) if sys.argv[1:] else 1_000_000, Path(temporary))
