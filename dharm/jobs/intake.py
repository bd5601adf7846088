"""Store new files as batches that wait, and then let each in or set it aside.

Each of the two steps ends in one new manifest, so a run that is killed between them leaves batches
waiting, and the next run finds them.
"""

import logging
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from dharm.errors import InputError, NoDocuments
from dharm.formats.discovery import find_files
from dharm.formats.files import InputFile
from dharm.formats.planning import new_schema
from dharm.jobs.file import Job
from dharm.jobs.inbox import Arrival, Inbox, note_for
from dharm.jobs.repeats import Repeats, hiding
from dharm.parallel.cluster import Cluster
from dharm.retraining.data import view
from dharm.store.corpus import Batch, BatchState, Corpus, amend
from dharm.workflows.ingest import count_words, write_waiting

log = logging.getLogger("dharm")

MOST_BATCHES = 32  # A round. More files than this share batches.

Objection = Callable[[Corpus, int], str | None]


def readable(job: Job, inbox: Inbox) -> list[Arrival]:
    """The arrivals with their formats, less what `ingest` would pass over, such as a README."""
    schema = new_schema(job.ingest, job.ingest.vocab is not None)
    formats: dict[str, InputFile] = {}
    unsure = set()
    for pattern in {one.pattern for one in inbox.arrivals}:
        try:
            formats |= {file.path: file for file in find_files([pattern], job.ingest, schema)}
        except InputError:  # Reading the files one by one will say which is at fault.
            unsure.add(pattern)
    return [
        one._replace(file=replace(formats.get(one.file.path, one.file), name=one.file.name))
        for one in inbox.arrivals
        if one.file.path in formats or one.pattern in unsure
    ]


class Intake:
    def __init__(self, job: Job, location: str, corpus: Corpus | None, cluster: Cluster) -> None:
        self.corpus = corpus
        self.unreadable: list[dict[str, str]] = []
        self._job, self._location, self._cluster = job, location, cluster

    def store(self, arrivals: list[Arrival], copies: dict[str, str]) -> None:
        texts = [one for one in arrivals if one.file.format == "files"]
        tables = [one for one in arrivals if one.file.format != "files"]
        size = -(-len(tables) // MOST_BATCHES) or 1
        for group in (texts, *(tables[k : k + size] for k in range(0, len(tables), size))):
            if group and self._store(group, copies):
                copies = {}

    def _store(self, group: list[Arrival], copies: dict[str, str]) -> bool:
        """A file that cannot be read holds no other up. It is tried again in each round."""
        files = [one.file if one.file.format else one.file.path for one in group]
        base = self.corpus or self._location
        try:
            note = note_for(group, copies)
            self.corpus = write_waiting(files, base, self._job.ingest, self._cluster, note)
        except NoDocuments as error:
            log.info(str(error))
        except InputError as error:
            if len(group) > 1:
                half = len(group) // 2
                return self._store(group[:half], copies) | self._store(group[half:], {})
            log.warning(f"not read: {error}")
            self.unreadable.append({"file": group[0].key, "error": str(error)})
        else:
            return True
        return False


def admit(
    corpus: Corpus, job: Job, objection: Objection | None, cluster: Cluster
) -> tuple[Corpus, list[Batch]]:
    """Decide on every waiting batch. Returns the stored corpus, and those batches."""
    waiting = [batch.number for batch in corpus.batches if batch.state == "waiting"]
    if not waiting:
        return corpus, []
    repeats = Repeats(corpus, waiting, cluster)
    corpus = hiding(corpus, repeats.known(), cluster)
    parts = {b: view(corpus, [s for s in corpus.stored if s.batch == b]) for b in waiting}
    arrived = sum(part.documents for part in parts.values())
    for b, part in parts.items():
        trusted = objection is None or corpus.batches[b].note.get("accepted")
        reason = None if trusted or objection is None else objection(part, arrived)
        state: BatchState = "aside" if reason else "in"
        corpus = with_state(corpus, b, state, reason=reason, new=part.documents)
    if job.retrain.repeats == "replace":
        before = corpus.documents
        corpus = hiding(corpus, repeats.replaced(corpus), cluster)
        if replaced := before - corpus.documents:
            log.warning(f"documents replaced by later ones with their ids: {replaced:,}")
    corpus = amend(replace(corpus, words=count_words(corpus, cluster)))
    return corpus, [corpus.batches[b] for b in waiting]


def with_state(corpus: Corpus, number: int, state: BatchState, **note: Any) -> Corpus:
    """It is not stored yet."""
    batches = list(corpus.batches)
    batches[number] = replace(batches[number], state=state, note=batches[number].note | note)
    return corpus.with_stored(corpus.stored, batches)


def batch_facts(batch: Batch) -> dict[str, Any]:
    return {
        "batch": batch.number,
        "state": batch.state,
        "files": list(batch.note.get("files") or (name for name, _ in batch.inputs)),
        "documents": batch.documents,
        "new": batch.note.get("new", batch.documents),
        "reason": batch.note.get("reason") if batch.state == "aside" else None,
    }
