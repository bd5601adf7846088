"""Decide by hand what a corpus holds: accept or drop a batch, and delete documents."""

import logging
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from dharm.errors import InputError, Overtaken
from dharm.jobs.intake import batch_facts, with_state
from dharm.jobs.repeats import hiding, rows_with
from dharm.options import build
from dharm.parallel.cluster import Cluster, connect
from dharm.parallel.placement import Placement
from dharm.store.corpus import Corpus, amend, open_corpus
from dharm.store.home import Home
from dharm.store.locations import Location
from dharm.workflows.ingest import count_words

log = logging.getLogger("dharm")

SECONDS_PER_DOCUMENT = 1e-6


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
        was_in = _state(corpus, batch) == "in"
        corpus = with_state(corpus, batch, "dropped")
        return replace(corpus, words=count_words(corpus, Cluster(None, 0))) if was_in else corpus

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
        with connect(placement, SECONDS_PER_DOCUMENT * stored.documents) as cluster:
            rows, found = rows_with(stored, wanted, cluster)
            if not rows:
                raise InputError(f"{stored.location} has no document with the id {wanted[0]!r}")
            deleted, stored = sum(map(len, rows.values())), hiding(stored, rows, cluster)
            return replace(stored, words=count_words(stored, cluster))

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
