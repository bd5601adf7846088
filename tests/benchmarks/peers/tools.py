"""Each tool, fitted to the same counts. Putting the counts into a tool's own form is not timed.

- tomotopy 0.14: LDA with its defaults and 200 iterations.
- MALLET 2.0.8: 200 iterations, with its priors fitted every 10 from the 50th. Its time includes
  starting Java.
- gensim 4.4 and scikit-learn 1.9 LDA: online variational Bayes for 10 passes, or 2 over arXiv.
  gensim fits alpha. scikit-learn's time includes coding the training documents.
- NMF and LSA: scikit-learn's defaults, on TF-IDF with logarithmic counts. LSA's codes are centred.
- Correspondence analysis: a randomised SVD of logarithmic counts, with centred codes.
"""

import shutil
import subprocess
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import scipy.sparse
import tomotopy
from gensim.matutils import Sparse2Corpus
from gensim.models import LdaModel
from sklearn.decomposition import NMF, LatentDirichletAllocation, TruncatedSVD
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.utils.extmath import randomized_svd

import dharm
from dharm.analysis.coherence import TOP_WORDS
from tests.benchmarks.protocol import cpu_seconds

ITERATIONS = 200  # Of Gibbs sampling.


class Fit(NamedTuple):
    seconds: float  # of training
    codes: np.ndarray  # of the training documents
    topics: list
    coder: Callable  # Takes counts, and gives a call without arguments that codes them.
    gain: float | None = None


def best_words(counted, scores):
    return [counted.words[np.argsort(-row)[:TOP_WORDS]].tolist() for row in scores]


def heavier_tails(components):
    """A singular vector's sign is arbitrary."""
    return components * np.sign((components**3).sum(axis=1, keepdims=True))


def tokens_of(counted, matrix):
    return [np.repeat(counted.words[row.indices], row.data).tolist() for row in matrix]


def with_empty(matrix, codes):
    """Gives equal shares to the empty documents, which the samplers cannot take."""
    codes = np.asarray(codes)
    whole = np.full((matrix.shape[0], codes.shape[1]), 1 / codes.shape[1])
    whole[np.diff(matrix.indptr) > 0] = codes
    return whole


def passes_over(counted):
    """Of online variational Bayes, which needs fewer over a large corpus."""
    return min(10, -(-120_000 // counted.train.shape[0]))


def fit_dharm(counted, topics, seed, **options):
    dharm.train(counted.train[:600], **options)  # Imports and compilation are start-up.
    with tempfile.TemporaryDirectory() as scratch:
        corpus = dharm.ingest(counted.train, Path(scratch, "corpus"), vocab=counted.words)
        model, seconds = cpu_seconds(
            lambda: dharm.train(corpus, topics=topics, seed=seed, **options)
        )
    return Fit(
        seconds,
        model.transform(counted.train),
        [topic["words"] for topic in model.topics()],
        lambda matrix: partial(model.transform, matrix),
        dharm.evaluate(model, counted.test)["gain"],
    )


def fit_tomotopy(counted, topics, seed):
    model = tomotopy.LDAModel(k=topics, seed=seed)
    for words in filter(None, tokens_of(counted, counted.train)):
        model.add_doc(words)
    _, seconds = cpu_seconds(lambda: model.train(ITERATIONS, workers=1))

    def coder(matrix):
        documents = [model.make_doc(words) for words in tokens_of(counted, matrix) if words]
        return lambda: with_empty(matrix, model.infer(documents, workers=1)[0])

    codes = with_empty(counted.train, [document.get_topic_dist() for document in model.docs])
    words = [[word for word, _ in model.get_topic_words(k, TOP_WORDS)] for k in range(topics)]
    return Fit(seconds, codes, words, coder)


def fit_gensim(counted, topics, seed):
    def bags(matrix):
        return list(Sparse2Corpus(matrix, documents_columns=False))

    corpus, names = bags(counted.train), dict(enumerate(counted.words))
    options = {"passes": passes_over(counted), "alpha": "auto", "eval_every": None}
    model, seconds = cpu_seconds(
        lambda: LdaModel(corpus, topics, names, random_state=seed, **options)
    )

    def coder(matrix):
        documents = bags(matrix)
        return lambda: model.inference(documents)[0]

    return Fit(seconds, model.inference(corpus)[0], best_words(counted, model.get_topics()), coder)


def fit_mallet(counted, topics, seed):
    """Its times include Java's start-up, and coding includes reading the documents."""
    scratch = tempfile.TemporaryDirectory()

    def mallet(line):
        subprocess.run(["mallet", *line.split()], cwd=scratch.name, check=True, capture_output=True)

    def load(name, matrix, pipe):
        lines = (" ".join(map(str, np.repeat(row.indices, row.data))) for row in matrix if row.nnz)
        Path(scratch.name, f"{name}.txt").write_text("".join(f"d l {line}\n" for line in lines))
        mallet(f"import-file --input {name}.txt --output {name} {pipe}")

    def shares(matrix):
        columns = range(2, 2 + topics)
        return with_empty(matrix, np.loadtxt(Path(scratch.name, "shares"), usecols=columns))

    def coder(matrix):
        load("new", matrix, "--use-pipe-from train")
        line = "infer-topics --inferencer inferencer --input new --output-doc-topics shares"
        return lambda: mallet(f"{line} --random-seed {seed + 1}") or shares(matrix)

    load("train", counted.train, "--keep-sequence --token-regex [0-9]+")
    _, seconds = cpu_seconds(
        lambda: mallet(
            f"train-topics --input train --num-topics {topics} --num-iterations {ITERATIONS} "
            f"--optimize-interval 10 --optimize-burn-in 50 --random-seed {seed + 1} "
            "--output-doc-topics shares --output-topic-keys keys --inferencer-filename inferencer"
        )
    )
    keys = Path(scratch.name, "keys").read_text().splitlines()
    words = [[counted.words[int(k)] for k in line.split()[2 : 2 + TOP_WORDS]] for line in keys]
    return Fit(seconds, shares(counted.train), words, coder)


def fit_sklearn_lda(counted, topics, seed):
    model = LatentDirichletAllocation(
        topics,
        learning_method="online",
        max_iter=passes_over(counted),
        batch_size=1000,
        random_state=seed,
    )
    codes, seconds = cpu_seconds(lambda: model.fit_transform(counted.train))
    words = best_words(counted, model.components_)
    return Fit(seconds, codes, words, lambda matrix: partial(model.transform, matrix))


def fit_nmf(counted, topics, seed):
    weighting, model = TfidfTransformer(sublinear_tf=True), NMF(topics, random_state=seed)
    codes, seconds = cpu_seconds(
        lambda: model.fit_transform(weighting.fit_transform(counted.train))
    )

    def coder(matrix):
        return lambda: model.transform(weighting.transform(matrix))

    return Fit(seconds, codes, best_words(counted, model.components_), coder)


def fit_lsa(counted, topics, seed):
    """Of TF-IDF with logarithmic counts. The codes are centred."""
    weighting, model = TfidfTransformer(sublinear_tf=True), TruncatedSVD(topics, random_state=seed)
    codes, seconds = cpu_seconds(
        lambda: model.fit_transform(weighting.fit_transform(counted.train))
    )
    mean = codes.mean(axis=0)

    def coder(matrix):
        return lambda: model.transform(weighting.transform(matrix)) - mean

    return Fit(seconds, codes - mean, best_words(counted, heavier_tails(model.components_)), coder)


def fit_correspondence(counted, topics, seed):
    """Of logarithmic counts. A code is the mean of its words' coordinates, centred."""

    def logged(matrix):
        matrix = matrix.astype(np.float32)
        matrix.data = 1 + np.log(matrix.data)
        return matrix

    def sums(matrix, axis):
        return np.maximum(np.asarray(matrix.sum(axis=axis)).ravel(), 1)

    def decompose():
        matrix = logged(counted.train)
        rows, columns = (scipy.sparse.diags_array(sums(matrix, axis) ** -0.5) for axis in (1, 0))
        _, values, vectors = randomized_svd(
            rows @ matrix @ columns, topics + 1, n_iter=5, random_state=seed
        )
        return vectors[1:], np.ascontiguousarray(columns @ (vectors[1:].T * values[1:]))

    def profiles(matrix):
        matrix = logged(matrix)
        return matrix @ coordinates / sums(matrix, 1)[:, None]

    (vectors, coordinates), seconds = cpu_seconds(decompose)
    codes = profiles(counted.train)
    mean, words = codes.mean(axis=0), best_words(counted, heavier_tails(vectors))
    return Fit(seconds, codes - mean, words, lambda matrix: lambda: profiles(matrix) - mean)


QUICK = {
    "dharm": fit_dharm,
    "dharm, untrained": partial(fit_dharm, epochs=0),
    "Correspondence analysis": fit_correspondence,
    "LSA": fit_lsa,
}
SLOW = {
    "NMF": fit_nmf,
    "tomotopy": fit_tomotopy,
    **({"MALLET": fit_mallet} if shutil.which("mallet") else {}),
    "gensim": fit_gensim,
    "scikit-learn LDA": fit_sklearn_lda,
}
TOOLS = QUICK | SLOW
