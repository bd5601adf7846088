"""Generated documents with known topics."""

import itertools
import json
import string

import numpy as np
import scipy.sparse

TOPICS = 6
WORDS_PER_TOPIC = 60
COMMON_WORDS = 40
WORDS = ["zz" + "".join(letters) for letters in itertools.product(string.ascii_lowercase, repeat=2)]
WORDS = WORDS[: TOPICS * WORDS_PER_TOPIC + COMMON_WORDS]


def topic_of(word):
    """TOPICS for a word that all topics share."""
    return WORDS.index(word) // WORDS_PER_TOPIC


def counts(documents, seed=0, length=40):
    """A matrix sorted by topic, as exports often are, and each row's topic."""
    rng = np.random.default_rng(seed)
    labels = np.sort(rng.integers(TOPICS, size=documents))
    zipf = 1 / np.arange(3, WORDS_PER_TOPIC + 3)
    shape = (documents, length)
    topics = np.where(rng.random(shape) < 0.8, labels[:, None], rng.integers(TOPICS, size=shape))
    own = topics * WORDS_PER_TOPIC + rng.choice(WORDS_PER_TOPIC, shape, p=zipf / zipf.sum())
    common = TOPICS * WORDS_PER_TOPIC + rng.integers(COMMON_WORDS, size=shape)
    columns = np.where(rng.random(shape) < 0.3, common, own).ravel()
    rows = np.repeat(np.arange(documents), length)
    matrix = scipy.sparse.csr_array((np.ones(len(rows)), (rows, columns)), (documents, len(WORDS)))
    return matrix, labels


def records(documents, seed=0):
    """The same as text. Each topic has its label, its three authors and its year."""
    matrix, labels = counts(documents, seed)
    rng = np.random.default_rng(seed)
    return [
        {
            "id": f"d{seed}-{row}",
            "text": " ".join(np.repeat(WORDS, dense.astype(int))),
            "label": f"Label {label}",
            "authors": [f"Author {label}{'abc'[k]}" for k in rng.choice(3, 2, replace=False)],
            "date": f"{2000 + label}-{rng.integers(1, 13):02d}-15",
        }
        for row, (dense, label) in enumerate(zip(matrix.toarray(), labels, strict=True))
    ]


def write(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return path


def recovered(topics):
    """The planted topics that have a learned one made of their words alone."""
    origins = [{topic_of(word) for word in topic["words"]} for topic in topics]
    return {origin.pop() for origin in origins if len(origin) == 1} - {TOPICS}
