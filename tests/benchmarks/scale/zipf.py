"""Large generated corpora. Word k and document k belong to the planted topic k mod PLANTED."""

import numpy as np
import scipy.sparse

PLANTED = 40
LENGTH = 100
FILE_DOCUMENTS = 100_000
OFFSET = 20  # A word's frequency is ∝ 1 / (rank + OFFSET), as in text without its stop words.


def counts(documents, words, seed, swept=0):
    """Half of a document's tokens come from its one topic, and half from all topics.

    `swept` of the former go through the vocabulary in order, so that even the rarest words occur.
    `seed` is also the number of the first document.
    """
    rng = np.random.default_rng(seed)
    span = np.log((words + OFFSET) / OFFSET)
    ranks = (OFFSET * np.expm1(span * rng.random((documents, LENGTH)))).astype(np.int32)
    turns, topics = np.divmod(np.arange(seed, seed + documents, dtype=np.int32)[:, None], PLANTED)
    ranks[:, :swept] = PLANTED * (turns * swept + np.arange(swept))
    own = ranks[:, : LENGTH // 2]
    own += topics - own % PLANTED
    columns = np.sort(ranks % words, axis=1).ravel()
    indptr = np.arange(0, len(columns) + 1, LENGTH, dtype=np.int32)
    matrix = scipy.sparse.csr_array(
        (np.ones(len(columns), np.uint8), columns, indptr), (documents, words)
    )
    matrix.sum_duplicates()
    return matrix


def write(folder, documents, words, swept=0):
    """Uncompressed .npz files, which workers read for themselves. Returns their paths."""
    folder.mkdir()
    paths = []
    for first in range(0, documents, FILE_DOCUMENTS):
        paths.append(folder / f"{first:09d}.npz")
        matrix = counts(min(FILE_DOCUMENTS, documents - first), words, first, swept)
        scipy.sparse.save_npz(paths[-1], matrix, compressed=False)
    return paths


def recovered(topics):
    """How many planted topics have a learned one whose ten best words are all theirs."""
    origins = [{int(word) % PLANTED for word in topic["words"]} for topic in topics]
    return len({origin.pop() for origin in origins if len(origin) == 1})


def neighbours_alike(codes):
    """The share of the first documents whose nearest other one has the same planted topic."""
    units = codes[:2000] / np.linalg.norm(codes[:2000], axis=1, keepdims=True)
    nearest = (units @ units.T - 2 * np.eye(len(units))).argmax(axis=1)
    return np.mean((nearest - np.arange(len(units))) % PLANTED == 0)
