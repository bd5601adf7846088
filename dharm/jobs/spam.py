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

from dharm import tuning
from dharm.analysis.groups import gains
from dharm.model.trained import TopicModel
from dharm.model.vectors import unit
from dharm.parallel.threads import single_threaded
from dharm.text.documents import Documents
from dharm.text.features import Lexicon
from dharm.training.warm.lockstep import find_pasted_texts
from dharm.training.warm.themes import word_groups, word_matrix

SHOWN_WORDS = 9


def find_spam(
    live: TopicModel, usual_gain: float | None, parts: list[Documents], suspects: Lexicon
) -> str | None:
    """What shows spam in these documents, which are distinct. `suspects` are bursting words."""
    counts, shares = _stacked([word_matrix(part, suspects, "raw") for part in parts])
    for columns, rows, in_lockstep in _groups(parts, suspects, counts):
        share = float(np.median(shares[rows][:, columns].sum(axis=1)))
        if (
            share < tuning.screen.spam_share
            or len(rows) < tuning.screen.spam_reach * counts.shape[0]
        ):
            continue
        words = suspects.terms.take(columns)
        repeats = np.median(counts[rows][:, columns].data) if in_lockstep else 0
        if repeats >= tuning.screen.spam_repeats and not _within_subject(shares, columns, rows):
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
    """Each group of words that could win a topic, its documents, and if it is in lockstep."""
    yield from ((*text, True) for text in find_pasted_texts(counts))
    _, shares = _stacked([word_matrix(part, suspects, "log") for part in parts])
    yield from (
        (group.columns, group.rows, False)
        for group in word_groups(shares, tuning.themes.least_members)
    )


def _within_subject(shares: Any, columns: np.ndarray, rows: np.ndarray) -> bool:
    """Whether these documents are a few among many that other new words put on a new subject."""
    own = shares[:, columns].sum(axis=1)
    is_new = shares.sum(axis=1) - own > tuning.themes.member_share * (1 - own)
    return bool(
        is_new[rows].mean() > 0.5 and len(rows) < tuning.screen.subject_habit * is_new.sum()
    )


def _are_unrelated(
    live: TopicModel, usual_gain: float, parts: list[Documents], rows: np.ndarray, words: pa.Array
) -> bool:
    """Whether these documents, without these words, are ordinary ones on all kinds of subjects."""
    batch = live.features.joined_batch(_without(part, words) for part in parts)
    batch = tuple(block.take(rows.astype(np.int64)) for block in batch)
    with single_threaded():
        codes = unit(live.ungrouped().coder().for_comparing()(batch))
        gain = gains(live.layout, batch, live.layout.content, [live.word_table()])
    # Two random halves of the codes agree only in what the documents truly share.
    shared = codes[0::2].mean(axis=0) @ codes[1::2].mean(axis=0)
    return bool(
        len(gain)
        and gain.mean() > tuning.screen.whole_gain * usual_gain
        and shared < tuning.screen.scattered**2
    )


def _without(documents: Documents, words: pa.Array) -> Documents:
    """These words become one that no model knows."""
    fields = {
        name: replace(counts, terms=pc.if_else(pc.is_in(counts.terms, words), "", counts.terms))
        for name, counts in documents.fields.items()
    }
    return replace(documents, fields=fields)
