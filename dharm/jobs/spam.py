"""Tell spam that is pasted onto real documents from a true new subject.

Both bring words that were rare, and a model gains by giving either a topic, so no score tells
them apart. A reader sees that spam says the same few words over and over, or that the texts which
carry it are whole without it and have nothing else in common.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dharm.analysis.groups import gains
from dharm.model.readout import unit
from dharm.model.trained import TopicModel
from dharm.parallel.threads import single_threaded
from dharm.text.documents import Documents
from dharm.text.features import Lexicon
from dharm.training.warm.stamps import find_stamps
from dharm.training.warm.themes import LEAST_MEMBERS, word_groups, word_matrix

LEAST_SHARE = 0.1  # Of a carrier's tokens. Signatures have less, and win no topic.
LEAST_REACH = 0.005  # Of the batch's documents.
REPEATED = 2  # The median count of a stamp's words. A footer or a template says each once.
WHOLE = 0.5  # Of the usual gain: with that much, a text makes sense by itself.
SCATTERED = 0.45  # The length of their mean unit code: under .4 with spam, over .5 with a subject.
SHOWN_WORDS = 9


def find_spam(
    live: TopicModel, usual_gain: float | None, parts: list[Documents], suspects: Lexicon
) -> str | None:
    """What shows spam in these documents, which are distinct. `suspects` are bursting words."""
    counts, shares = _stacked([word_matrix(part, suspects, "raw") for part in parts])
    for columns, rows, is_stamp in _groups(parts, suspects, counts):
        share = float(np.median(shares[rows][:, columns].sum(axis=1)))
        if share < LEAST_SHARE or len(rows) < LEAST_REACH * counts.shape[0]:
            continue
        words = suspects.terms.take(columns)
        if is_stamp and np.median(counts[rows][:, columns].data) >= REPEATED:
            how = "are said over and over"
        elif usual_gain and _are_unrelated(live, usual_gain, parts, rows, words):
            how = "are pasted onto unrelated texts"
        else:
            continue
        return (
            f"the same words {how} in {len(rows) / counts.shape[0]:.0%} of its documents, "
            f"as in spam: {' '.join(words[:SHOWN_WORDS].to_pylist())}"
        )
    return None


def _stacked(matrices: list[tuple[Any, Any]]) -> list[Any]:
    import scipy.sparse

    return [scipy.sparse.vstack(some, format="csr") for some in zip(*matrices, strict=True)]


def _groups(
    parts: list[Documents], suspects: Lexicon, counts: Any
) -> Iterator[tuple[np.ndarray, np.ndarray, bool]]:
    """The words and the documents of all that could win a topic, and whether it is a stamp."""
    yield from ((*stamp, True) for stamp in find_stamps(counts))
    _, shares = _stacked([word_matrix(part, suspects, "log") for part in parts])
    yield from ((group.columns, group.rows, False) for group in word_groups(shares, LEAST_MEMBERS))


def _are_unrelated(
    live: TopicModel, usual_gain: float, parts: list[Documents], rows: np.ndarray, words: pa.Array
) -> bool:
    """Whether these documents, without these words, are ordinary ones on all kinds of subjects."""
    batch = live.features.joined_batch(_without(part, words) for part in parts)
    batch = tuple(block.take(rows.astype(np.int64)) for block in batch)
    with single_threaded():
        codes = unit(live.coder()(batch))
        gain = gains(live.layout, batch, live.layout.content, [live.table])
    # Two random halves of the codes agree only in what the documents truly share.
    shared = codes[0::2].mean(axis=0) @ codes[1::2].mean(axis=0)
    return bool(len(gain) and gain.mean() > WHOLE * usual_gain and shared < SCATTERED**2)


def _without(documents: Documents, words: pa.Array) -> Documents:
    """These words become one that no model knows."""
    fields = {
        name: replace(counts, terms=pc.if_else(pc.is_in(counts.terms, words), "", counts.terms))
        for name, counts in documents.fields.items()
    }
    return replace(documents, fields=fields)
