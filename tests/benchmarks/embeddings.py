"""Embeddings beside words, against each alone and against BERTopic.

- mAP and P@10 are as in protocol.py, at 50 topics, and from raw text. NMI is of each training
  document's largest share with its label, at as many topics as labels. dharm's are means of seeds.
- BERTopic has the same embeddings, as many topics as labels, and its outliers given to the topic
  with the nearest embedding. It needs `pip install bertopic`, and is left out without it.
- CPU time is from texts with ready embeddings to topics, on one core, after a warm-up.
- sib200 has the same sentences in 16 languages, and a multilingual embedder, which needs
  `pip install 'sentence-transformers>=3'`. Its last column is the NMI of topics with languages.

Embedding takes twenty minutes. `--kept FOLDER` keeps the vectors there for the next run.
`--memory` instead gives the peak memory of ingest and training on planted documents and vectors.
"""

import argparse
import importlib.util
import logging
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet
from sklearn.metrics import normalized_mutual_info_score as nmi
from threadpoolctl import threadpool_limits

import dharm
from dharm.analysis import retrieval
from dharm.store.corpus import read_shard
from tests import planted
from tests.benchmarks import protocol
from tests.benchmarks.scale import commands

EMBEDDER = "Xenova/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
SEEDS = (0, 1, 2)


def embedded(name, rows, kept):
    if not (path := kept / f"{name}.npy").exists():
        embedder = MULTILINGUAL if name == "sib200" else EMBEDDER
        texts = pa.table({"text": [row["text"] for row in rows]})
        corpus = dharm.ingest(texts, kept / name, embed=embedder, overwrite=True, workers=1)
        shards = (read_shard(corpus.location, shard, ["vectors"]) for shard in corpus.shards)
        np.save(path, np.concatenate([shard.fields["vectors"].matrix() for shard in shards]))
    return np.load(path)


def table_of(rows, vectors):
    column = pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])
    return pa.table({"text": [row["text"] for row in rows], "embedding": column})


def bertopic(texts, vectors, topics):
    from bertopic import BERTopic
    from umap import UMAP

    reducer = UMAP(15, 5, metric="cosine", min_dist=0, random_state=0)  # Its default, but seeded.
    model = BERTopic(nr_topics=topics + 1, umap_model=reducer)  # The outliers count as one.
    found, _ = model.fit_transform(texts, vectors)
    if -1 in found:
        found = model.reduce_outliers(texts, found, strategy="embeddings", embeddings=vectors)
    return found


def measure(name, train, queries, vectors):
    """A row for each way."""
    labels = np.array([str(row["label"]) for row in train])
    alike = np.array([str(row["label"]) for row in queries])[:, None] == labels
    topics, size = len(set(labels)), len(train)

    def search(codes):
        scores = retrieval.summarise(retrieval.histograms(codes[size:], codes[:size], alike))
        return [scores["map"], scores["p10"]]

    def clusters(found):
        languages = nmi([row["lang"] for row in train], found) if name == "sib200" else np.nan
        return [nmi(labels, found), languages]

    def by_dharm(own, seed, **options):
        every = table_of(train + queries, own)
        codes = dharm.transform(dharm.train(every[:size], seed=seed, **options), every)
        model, seconds = protocol.cpu_seconds(
            lambda: dharm.train(every[:size], topics=topics, seed=seed, **options)
        )
        shares = dharm.transform(model, every[:size], kind="shares")
        return [*search(codes), *clusters(shares.argmax(axis=1)), seconds]

    noise = np.random.default_rng(0).standard_normal(vectors.shape, np.float32)
    for way, own, options in (
        ("Words", vectors, {}),
        ("Words and embeddings", vectors, {"vectors": "embedding"}),
        ("Words and random vectors", noise, {"vectors": "embedding"}),
    ):
        yield way, np.mean([by_dharm(own, seed, **options) for seed in SEEDS], axis=0)
    yield "Embeddings", [*search(vectors), np.nan, np.nan, np.nan]
    if importlib.util.find_spec("bertopic"):
        texts = [row["text"] for row in train]
        found, seconds = protocol.cpu_seconds(lambda: bertopic(texts, vectors[:size], topics))
        yield "BERTopic", [np.nan, np.nan, *clusters(found), seconds]


def warm_up(rows, vectors):
    """UMAP compiles its search for neighbours only from 4,096 documents on."""
    dharm.train(table_of(rows[:600], vectors[:600]), vectors="embedding")
    if importlib.util.find_spec("bertopic"):
        bertopic([row["text"] for row in rows[:4200]], vectors[:4200], 5)


def memory(folder, size=50_000, part=5000):
    rng, rows = np.random.default_rng(0), []
    centres = rng.standard_normal((planted.TOPICS, 384), np.float32)
    for number in range(10 * size // part):
        matrix, labels = planted.counts(part, number, length=12)
        texts = [{"text": " ".join(planted.WORDS[w] for w in own)} for own in matrix.tolil().rows]
        vectors = centres[labels] + rng.standard_normal((part, 384), np.float32)
        pyarrow.parquet.write_table(table_of(texts, vectors), folder / f"{number:03d}.parquet")
    for documents in (size, 10 * size):
        files, corpus = sorted(folder.glob("*.parquet"))[: documents // part], folder / "corpus"
        options = "--overwrite", "--workers", 2
        costs = (
            commands.run("ingest", *files, "-o", corpus, "--vectors", "embedding", *options),
            commands.run("train", corpus, "-o", folder / "model", *options),
        )
        rows.append([f"{documents:,}", *(f"{one.driver:.0f}, {one.worker:.0f}" for one in costs)])
    protocol.print_table(["Documents", "Ingest: MB of driver, worker", "Training"], rows)


def main():
    parser = argparse.ArgumentParser("python -m tests.benchmarks.embeddings", description=__doc__)
    parser.add_argument("--corpus", action="append", choices=[*protocol.LABELLED, "sib200"])
    parser.add_argument("--kept", type=Path)
    parser.add_argument("--memory", action="store_true")
    arguments, table = parser.parse_args(), []
    if arguments.memory:
        with tempfile.TemporaryDirectory() as scratch:
            return memory(Path(scratch))
    logging.getLogger("dharm").setLevel(logging.ERROR)
    with protocol.one_core(), threadpool_limits(1), tempfile.TemporaryDirectory() as scratch:
        for name in arguments.corpus or (*protocol.FINELY_LABELLED, "sib200"):
            train, test = (
                protocol.train_and_test(name, protocol.data_folder())
                if name == "sib200"
                else protocol.splits(name)
            )
            chosen = np.random.default_rng(0).permutation(len(test))[: protocol.QUERIES]
            queries = [test[row] for row in chosen]
            vectors = embedded(name, train + queries, arguments.kept or Path(scratch))
            if not table:
                warm_up(train, vectors)
            for way, scores in measure(name, train, queries, vectors):
                table.append([name, way, *(f"{x:.3f}".replace("nan", "") for x in scores)])
                print(*table[-1], file=sys.stderr)
    protocol.print_table(["Corpus", "From", "mAP", "P@10", "NMI", "Language", "CPU s"], table)


if __name__ == "__main__":
    main()
