"""Decide by hand what a corpus holds: accept or drop a batch, and delete documents."""

import logging
from collections.abc import Iterable
from typing import Any

from dharm.corpus.deletion import without_ids
from dharm.errors import InputError
from dharm.jobs.exports import withdraw_documents
from dharm.jobs.intake import BatchSummary
from dharm.jobs.verdicts import with_states, workers_for
from dharm.options import public
from dharm.parallel.placement import Placement, Scheduler
from dharm.store.corpus import Corpus, change_corpus, open_corpus
from dharm.store.home import Home
from dharm.store.locations import Location

log = logging.getLogger("dharm")


@public()
def batches(home: Location) -> list[dict[str, Any]]:
    """The batches that the job at `home` has read.

    Each has its number, `state` (in, waiting, aside or dropped), files, documents and `reason`.
    """
    return [vars(BatchSummary.of(batch)) for batch in open_corpus(home).batches]


@public()
def accept(home: Location, batch: int) -> None:
    """Let the next round at `home` take in the `batch` of this number, which was left out."""

    def edit(corpus: Corpus) -> Corpus:
        if _state(corpus, batch) == "in":
            raise InputError(f"batch {batch} is in the corpus already")
        if corpus.batches[batch].first < corpus.history.expired:
            raise InputError(f"batch {batch} has expired; deliver its files again")
        return corpus.with_state(batch, "waiting", accepted=True)

    change_corpus(Home.open(home).corpus, edit)
    log.info(f"the next round takes batch {batch} in")


@public()
def drop(home: Location, batch: int) -> None:
    """Leave `batch` out of the corpus and later versions at `home`. It is not read again."""

    def edit(corpus: Corpus) -> Corpus:
        if _state(corpus, batch) == "in":
            corpus = corpus.with_note(batch, rejected=True)
        return with_states(corpus, {batch: "dropped"}, Placement())

    change_corpus(Home.open(home).corpus, edit)
    log.info(f"batch {batch} is dropped")


def _state(corpus: Corpus, batch: int) -> str:
    if not isinstance(batch, int) or not 0 <= batch < len(corpus.batches):
        raise InputError(f"there is no batch {batch!r}; `dharm batches` lists them")
    return corpus.batches[batch].state


@public(Placement)
def delete(
    corpus: Location,
    ids: str | Iterable[str | int],
    *,
    workers: int | None = None,
    scheduler: Scheduler | None = None,
) -> int:
    """Take the documents with these `ids` out of `corpus` or a job's home. Returns how many."""
    placement = Placement.among(locals())
    wanted = list(dict.fromkeys([ids] if isinstance(ids, str) else map(str, ids)))
    if not wanted:
        raise InputError("name the ids of the documents to delete")
    deleted, found = 0, set[str]()

    def edit(stored: Corpus) -> Corpus:
        nonlocal deleted, found
        with workers_for(stored, placement) as cluster:
            left, found = without_ids(stored, wanted, cluster)
        if not found:
            raise InputError(f"{stored.location} has no document with the id {wanted[0]!r}")
        deleted = stored.documents - left.documents
        return left

    left = change_corpus(corpus, edit)
    if home := Home.of_corpus(left.location):
        withdraw_documents(home, left, found, left.history.unerased)
    if missing := [id for id in wanted if id not in found]:
        log.warning(f"ids that no document has: {len(missing):,}, such as {missing[0]!r}")
    then = "the next round or `dharm compact`" if home else "`dharm compact`"
    log.info(f"deleted {deleted:,} documents; {then} erases them from the disk")
    return deleted
