"""Decide by hand what a corpus holds: accept or drop a batch, and delete documents."""

import logging
from collections.abc import Callable, Iterable
from typing import Any

from dharm.errors import InputError, Overtaken
from dharm.jobs.intake import batch_facts, with_state
from dharm.jobs.repeats import Repeats, recounted, without_ids
from dharm.options import build
from dharm.parallel.cluster import connect
from dharm.parallel.placement import Placement
from dharm.store.corpus import Corpus, amend, open_corpus
from dharm.store.home import Home
from dharm.store.locations import Location

log = logging.getLogger("dharm")

SECONDS_PER_ID = 1e-6


def batches(home: Location) -> list[dict[str, Any]]:
    """Each one's number, `state` (in, waiting, aside or dropped), files, documents and `reason`."""
    return [batch_facts(batch) for batch in open_corpus(home).batches]


def accept(home: Location, batch: int) -> None:
    """Let the next round take in a batch that was set aside or dropped."""

    def edit(corpus: Corpus) -> Corpus:
        if _state(corpus, batch) == "in":
            raise InputError(f"batch {batch} is in the corpus already")
        return with_state(corpus, batch, "waiting", accepted=True)

    _change(Home.open(home).corpus, edit)
    log.info(f"the next round takes batch {batch} in")


def drop(home: Location, batch: int) -> None:
    """Leave a batch out of the corpus and of later versions. Its files are not read again."""

    def edit(corpus: Corpus) -> Corpus:
        _state(corpus, batch)
        replacing = any(one.note.get("replacing") for one in corpus.batches)
        with connect(Placement(), SECONDS_PER_ID * corpus.documents) as cluster:
            repeats = Repeats(corpus, [batch], replacing, cluster)
            corpus = with_state(corpus, batch, "dropped")
            return recounted(corpus, repeats.applied(corpus), cluster)

    _change(Home.open(home).corpus, edit)
    log.info(f"batch {batch} is dropped")


def _state(corpus: Corpus, batch: int) -> str:
    if not isinstance(batch, int) or not 0 <= batch < len(corpus.batches):
        raise InputError(f"there is no batch {batch!r}; `dharm batches` lists them")
    return corpus.batches[batch].state


def delete(corpus: Location, ids: str | Iterable[str], **options: Any) -> int:
    """Take the documents with these ids out of a corpus or a job's home. Returns how many went."""
    (placement,) = build(options, Placement)
    wanted = list(dict.fromkeys([ids] if isinstance(ids, str) else map(str, ids)))
    if not wanted:
        raise InputError("name the ids of the documents to delete")
    deleted, found = 0, set[str]()

    def edit(stored: Corpus) -> Corpus:
        nonlocal deleted, found
        with connect(placement, SECONDS_PER_ID * stored.documents) as cluster:
            changed, found = without_ids(stored, wanted, cluster)
            if not found:
                raise InputError(f"{stored.location} has no document with the id {wanted[0]!r}")
            left = recounted(stored, changed, cluster)
        deleted = stored.documents - left.documents
        return left

    _change(corpus, edit)
    if missing := [id for id in wanted if id not in found]:
        log.warning(f"ids that no document has: {len(missing):,}, such as {missing[0]!r}")
    log.info(f"deleted {deleted:,} documents")
    return deleted


def _change(location: Location, edit: Callable[[Corpus], Corpus]) -> None:
    while True:
        try:
            amend(edit(open_corpus(location)))
            return
        except Overtaken:
            log.debug("the corpus has changed meanwhile")
