"""Look rows up in the record of repeats, and add to it."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from dharm.corpus.fingerprints import FINGERPRINT, Fingerprints, combined, occurrence
from dharm.parallel.cluster import Cluster
from dharm.store import runs
from dharm.store.appends import draft_name
from dharm.store.corpus import Corpus
from dharm.store.pages import Keys, has_any, short
from dharm.store.record import (
    PAGE_ROWS,
    RecordPage,
    as_type,
    document_keys,
    read_page,
    write_page,
)
from dharm.store.runs import Runs

Choice = Callable[[Fingerprints], NDArray[np.bool_]]

HOLDERS = 4  # The record knows of so many files that they hold a repeat, the latest ones.


def rows_like(corpus: Corpus, prints: Fingerprints, cluster: Cluster) -> Fingerprints:
    """The recorded rows that have the id or the words of one of these.

    Once words have left the tokeniser, a row without an id is looked for by its text too.
    """
    by_text = prints["has_provenance"] & ~prints["has_id"] & corpus.history.reworded
    wanted = {"id": prints["has_id"], "text": by_text, "words": np.ones_like(by_text)}
    hashes = {name: np.unique(prints[name][rows]) for name, rows in wanted.items()}
    keys = short(np.concatenate(list(hashes.values())))
    find = partial(_find, corpus.content, keys, partial(_like, hashes))
    return _gathered(corpus, cluster.map(find, corpus.record))


def _like(hashes: dict[str, NDArray[np.uint64]], table: Fingerprints) -> NDArray[np.bool_]:
    return np.asarray(np.any([np.isin(table[name], some) for name, some in hashes.items()], axis=0))


def _find(content: str, keys: Keys, choose: Choice, page: RecordPage) -> Fingerprints | None:
    return _chosen(content, choose, page) if has_any(content, page, keys) else None


def _chosen(content: str, choose: Choice, page: RecordPage) -> Fingerprints:
    table = read_page(content, page)
    return table[choose(table)]


def recorded_rows(corpus: Corpus, serials: Runs) -> Fingerprints:
    pages = (page for page in corpus.record if runs.common((page.first, page.stop), serials))
    read = partial(_chosen, corpus.content, lambda table: runs.contains(serials, table["row"]))
    return _gathered(corpus, map(read, pages))


def rows_of_documents(corpus: Corpus, documents: NDArray[np.int64]) -> Fingerprints:
    """All recorded rows of these documents, each named by the serial of its first row."""
    serials, keys = runs.of(documents), document_keys(documents)

    def of_page(page: RecordPage) -> Fingerprints | None:
        if not serials or page.stop <= serials[0]:
            return None
        if runs.common((page.first, page.stop), serials) or has_any(corpus.content, page, keys):
            table = read_page(corpus.content, page)
            return table[runs.contains(serials, table["identity"]["document"])]
        return None

    return _gathered(corpus, map(of_page, corpus.record))


def with_earlier_texts(corpus: Corpus, serials: Runs) -> Runs:
    """These hidden rows, and all other hidden rows of their documents."""
    documents = recorded_rows(corpus, serials)["identity"]["document"]
    others = runs.of(rows_of_documents(corpus, documents)["row"])
    return runs.without(runs.union(serials, others), corpus.serials)


def _gathered(corpus: Corpus, parts: Iterable[Fingerprints | None]) -> Fingerprints:
    found = [as_type(part, FINGERPRINT) for part in parts if part is not None]
    prints = np.concatenate([np.zeros(0, FINGERPRINT), *found])
    prints["deleted"] = runs.contains(corpus.history.deleted, prints["row"])
    return prints[np.argsort(prints["row"], kind="stable")]


def written_pages(corpus: Corpus, prints: Fingerprints, compacting: bool) -> list[RecordPage]:
    """New pages with these rows, which no manifest lists yet."""
    parts = np.array_split(prints, -(-len(prints) // PAGE_ROWS)) if len(prints) else []
    return [
        write_page(corpus.content, f"record/{draft_name(corpus, compacting)}", part)
        for part in parts
    ]


def with_record_from(corpus: Corpus, first: int, prints: Fingerprints) -> Corpus:
    """With these as all its recorded rows from the serial `first` on. It is not stored yet."""
    kept = [page for page in corpus.record if page.stop <= first]
    cut = replace(corpus, record=tuple(page for page in corpus.record if page.stop > first))
    pages = written_pages(corpus, np.append(recorded_rows(cut, (0, first)), prints), False)
    return replace(corpus, record=(*kept, *pages)).with_history(matched=corpus.rows)


def thinned(corpus: Corpus, pages: list[RecordPage], stored: Runs) -> list[RecordPage]:
    """Pages without the repeats that are no longer `stored`, and that later ones stand in for.

    So the record does not grow with a file that is delivered whole again and again. A repeat
    stays as long as it may be the only row to say that its document was deleted.
    """
    deleted = corpus.history.deleted
    holdings, revisions, result = np.zeros(0, np.uint64), np.zeros(0, np.int64), []
    for page in reversed(pages):
        if not page.repeats:
            result.append(page)
            continue
        table = read_page(corpus.content, page)
        revision, keep = table["identity"]["revision"], np.ones(len(table), np.bool_)
        is_needed = runs.contains(deleted, table["row"]) & ~runs.contains(deleted, revision)
        is_needed |= runs.contains(stored, table["row"]) | (revision == table["row"])
        gone = np.flatnonzero(~is_needed)
        pairs = combined(revision[gone[::-1]], table["origin"][gone[::-1]])
        is_last = (occurrence(pairs) == 0) & ~np.isin(pairs, holdings)
        last, pairs = gone[::-1][is_last], pairs[is_last]
        is_recent = occurrence(np.append(revisions, revision[last]))[len(revisions) :] < HOLDERS
        keep[gone], keep[last[is_recent]] = False, True
        holdings = np.append(holdings, pairs[is_recent])
        revisions = np.append(revisions, revision[last[is_recent]])
        result += [page] if keep.all() else written_pages(corpus, table[keep], compacting=True)
    return result[::-1]
