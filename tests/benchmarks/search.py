"""Search beside bm25s: `python -m tests.benchmarks.search MODE [ARGUMENT]`.

bm25s has dharm's k₁ and b, Snowball's stems and scikit-learn's stop words.

- quality: nDCG@10 on three judged collections, and the share of ten hits for an example document
  that have its label. Models have the default settings, and scores are means of SEEDS.
- embeddings [FOLDER]: nDCG@10 with all-MiniLM-L6-v2, beside dharm without it and the embeddings
  alone. Embedding takes twenty minutes; a FOLDER of this mode's own keeps the documents' vectors.
- languages [FOLDER]: sib200's sentences, or their middle thirds, search all 16 languages. The score
  is the share of the 15 translations among 16 hits. It needs sentence-transformers 3 or later.
- speed [DOCUMENTS]: on the large corpus, or so much of it, with the indexes open and one thread.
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
from dharm.model.vectors import unit
from dharm.text.embedding import embed
from tests.benchmarks.embeddings import EMBEDDER, MULTILINGUAL, embedded, table_of
from tests.benchmarks.protocol import (
    FINELY_LABELLED,
    cpu_seconds,
    data_folder,
    judged,
    large_corpus,
    ndcg,
    print_table,
    splits,
    train_and_test,
)

MATCHES = ("both", "words", "topics")
JUDGED = ("cranfield", "cisi", "scifact")
WAYS = ("With embeddings", "Without", "Embeddings alone")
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
        "nDCG@10": (by_text, JUDGED),
        "P@10 by example": (by_example, FINELY_LABELLED),
    }
    for title, (task, names) in tasks.items():
        rows = [[name, *(f"{score:.3f}" for score in task(name))] for name in names]
        print_table([title, *MATCHES, "bm25s"], rows)


def with_and_without(name, documents, folder, score, seeds=SEEDS):
    """`score(search)` for dharm with embeddings, for dharm without, and for embeddings alone.

    `search(text, top)` gives rows.
    """
    vectors = unit(embedded(name, documents, folder)[: len(documents)])
    table, embedder = table_of(documents, vectors), MULTILINGUAL if name == "sib200" else EMBEDDER
    with tempfile.TemporaryDirectory(prefix="dharm-") as scratch:
        winged = dharm.ingest(table, f"{scratch}/corpus", vectors="embedding", embed=embedder)

        def by_dharm(inputs, seed):
            search = dharm.Searcher(dharm.train(inputs, seed=seed), inputs).search
            return score(lambda text, top: [int(hit["id"]) for hit in search(text, top=top)])

        ours = [np.mean([by_dharm(one, seed) for seed in seeds], axis=0) for one in (winged, table)]

    def nearest(text, top):
        return np.argsort(-vectors @ embed(winged.schema.embedder, [text], True)[0])[:top].tolist()

    return [*ours, score(nearest)]


def judged_with_embeddings(name, folder):
    documents, queries = judged(name)

    def score(search):
        found = ([documents[row]["id"] for row in search(text, TOP)] for text, _ in queries)
        return np.mean([ndcg(own, ids) for own, (_, ids) in zip(found, queries, strict=True)])

    return with_and_without(name, documents, folder, score)


def embeddings(folder):
    scores = {name: judged_with_embeddings(name, folder) for name in JUDGED}
    scores["mean"] = np.mean(list(scores.values()), axis=0)
    print_table(["nDCG@10", *WAYS], [[k, *(f"{x:.3f}" for x in row)] for k, row in scores.items()])


def middle_third(text):
    parts, gap = (text.split(), " ") if len(text.split()) >= 6 else (text, "")
    return gap.join(parts[len(parts) // 3 : 2 * len(parts) // 3])


def languages(folder):
    rows = [row for part in train_and_test("sib200", data_folder()) for row in part]
    chosen = np.random.default_rng(0).permutation(len(rows))[:QUERIES].tolist()
    texts, sentences = ([row[key] for row in rows] for key in ("text", "parallel_id"))

    def translations(search, cut):
        pairs = ((row, found) for row in chosen for found in search(cut(texts[row]), 16))
        return sum(a != b and sentences[a] == sentences[b] for a, b in pairs) / (15 * QUERIES)

    def score(search):
        return [translations(search, cut) for cut in (str, middle_third)]

    scores = np.transpose(with_and_without("sib200", rows, folder, score, SEEDS[:1]))
    named = zip(("A sentence", "A third of one"), scores, strict=True)
    print_table(
        ["Translations found", *WAYS], [[k, *(f"{x:.3f}" for x in row)] for k, row in named]
    )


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
    mode, *given = sys.argv[1:] or ["quality"]
    with tempfile.TemporaryDirectory(prefix="dharm-") as temporary:
        if mode == "quality":
            quality()
        elif mode == "speed":
            speed(Path(temporary), *map(int, given))
        else:
            {"embeddings": embeddings, "languages": languages}[mode](Path(*given or [temporary]))
