"""How much a document's vector counts beside its words, and how the two share the hidden units.

No label says how good an embedding is, but the words give a hint: documents that share telling
words are mostly about the same thing. A good embedder puts them close together, and a useless one
does not. The wing's *lead* over the words follows from that *agreement*.
"""

import math

import numpy as np

from dharm import tuning
from dharm.kernels.rows import Floats, Minibatch, SparseRows
from dharm.model.layout import Layout, summed
from dharm.model.vectors import unit


def agreement(words: SparseRows, vectors: Floats) -> float:
    """How much closer than others a document's neighbours by TF-IDF lie among the vectors.

    It is in standard deviations of that document's cosines, less what chance could explain.
    """
    import scipy.sparse

    count, (_, columns) = words.size, np.unique(words.indices, return_inverse=True)
    if count < 3 or not len(columns):
        return 0.0
    values = words.data * np.log(count / np.bincount(columns))[columns].astype(np.float32)
    matrix = scipy.sparse.csr_array((values, columns, words.indptr))
    overlaps = (matrix @ matrix.T).toarray()
    overlaps /= np.sqrt(overlaps.diagonal() + np.float32(1e-20))
    np.fill_diagonal(overlaps, 0)
    some = max(round(tuning.wing.neighbour_share * count), 1)
    nearest = np.argpartition(-overlaps, some, axis=1)[:, :some]
    linked = np.take_along_axis(overlaps, nearest, axis=1) > 0

    centred = unit(vectors - vectors.mean(axis=0))
    cosines = centred @ centred.T
    np.fill_diagonal(cosines, np.nan)
    mean = np.nanmean(cosines, axis=1, keepdims=True)
    deviation = np.nanstd(cosines, axis=1, keepdims=True)
    scores = (np.take_along_axis(cosines, nearest, axis=1) - mean) / np.maximum(deviation, 1e-3)
    pairs = max(int(linked.sum()), 1)  # Up to half of them are another one's other way round.
    chance = tuning.wing.standard_errors * math.sqrt(2 / pairs)
    return max(float(scores[linked].sum()) / pairs - chance, 0.0)


def lead_for(agreement: float, layout: Layout, same_language: float) -> float:
    """Words tell more the longer the texts and the more there are to learn from. A vector does not.

    `same_language` is the chance that two documents have one, so that words can compare them.
    """
    tuned = tuning.wing
    lead = tuned.lead * (agreement / same_language) ** tuned.agreement_power
    scarcity = max(tuned.enough_documents / layout.blocks[layout.content[0]].observed, 1)
    lead *= scarcity**tuned.scarcity_power / layout.length**tuned.length_power
    return float(min(lead, tuned.most_lead))


def join(layout: Layout, table: Floats, sample: Minibatch) -> None:
    """Turn the words' first weights, in place, into the principal axes of words and wing together.

    Each document's two parts are weighted by the lead. The hidden means keep their size.
    """
    assert layout.wing is not None
    wing, units, (real,) = layout.wing, layout.units, layout.real
    words = summed(sample, table, layout.content)[sample[real].lengths() > 0, :units]
    size, vectors = _typical(words), wing.dense(sample[real])
    if not size:
        return
    scales = 1 / size, layout.lead / _typical(vectors)
    # A few very long texts must not decide the axes.
    both = unit(np.hstack([words * np.float32(scales[0]), vectors * np.float32(scales[1])]))
    axes = np.linalg.eigh((both.T @ both).astype(np.float64))[1][:, ::-1][:, :units]
    growth = (1 + layout.lead) / math.hypot(1, layout.lead) if layout.scaled else 1
    axes = (axes * growth).astype(np.float32)
    for block in (layout.blocks[b] for b in layout.content):
        table[block.span, :units] = table[block.span, :units] @ axes[:units]
    table[wing.span, :units] = axes[units:] * np.float32(size * scales[1])


def balance(layout: Layout, encoder: Floats, sample: Minibatch) -> None:
    """Scale the wing's rows of the encoder, in place, so that it leads the words as it should."""
    assert layout.wing is not None
    words, vectors = (
        _typical(summed(sample, encoder, own)) for own in (layout.content, layout.real)
    )
    if words and vectors:
        encoder[layout.wing.span] *= np.float32(layout.lead * words / vectors)


def concord(layout: Layout, table: Floats, batch: Minibatch) -> tuple[float, float]:
    """Bounds on the mean cosine between the two parts of a code: the words' and the vector's.

    Vectors of another embedder, or in the wrong rows, have none. What all the documents share
    counts only where it helps, so that a batch on one new subject is not taken for such.
    """
    words, vectors = (
        summed(batch, table, own)[:, : layout.units] for own in (layout.content, layout.real)
    )
    both = words.any(axis=1) & vectors.any(axis=1)
    if both.sum() < tuning.screen.least_documents:
        return -1.0, 1.0
    parts = unit(words[both]), unit(vectors[both])
    centred = [unit(part - part.mean(axis=0)) for part in parts]
    cosines = max((np.einsum("ij,ij->i", *pair) for pair in (parts, centred)), key=np.sum)
    mean, error = float(cosines.mean()), float(cosines.std()) / math.sqrt(len(cosines))
    return mean - tuning.wing.standard_errors * error, mean + tuning.wing.standard_errors * error


def _typical(rows: Floats) -> float:
    """The median length of those that are not empty."""
    lengths = np.linalg.norm(rows, axis=1)
    return float(np.median(lengths[lengths > 0])) if lengths.any() else 0.0
