"""Store new files as batches that wait, and then let each in or set it aside.

Each of the two steps ends in one new manifest, so a run that is killed between them leaves batches
waiting, and the next run finds them.
"""

import logging
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from dharm.errors import InputError, NoDocuments
from dharm.formats.companions import read_vocabulary
from dharm.formats.copies import needs_copy
from dharm.formats.discovery import find_files
from dharm.formats.files import InputFile
from dharm.formats.planning import new_schema
from dharm.jobs.file import Job, flags_as_keys
from dharm.jobs.inbox import Arrival, Inbox, note_for, unreadable
from dharm.jobs.repeats import Repeats, recounted, with_shards
from dharm.parallel.cluster import Cluster
from dharm.retraining.data import view
from dharm.store.corpus import Batch, BatchState, Corpus, amend
from dharm.workflows.ingest import write_waiting

log = logging.getLogger("dharm")

LEAST_DOCUMENTS = 10  # Fewer say too little, and do little harm.
MOST_BATCHES = 32  # A round. More files than this share batches.

Objection = Callable[[Corpus, int], str | None]


def readable(job: Job, inbox: Inbox, corpus: Corpus | None) -> list[Arrival]:
    """The arrivals with their formats, less what `ingest` would pass over, such as a README."""
    schema = new_schema(job.ingest, job.ingest.vocab is not None)
    formats: dict[str, InputFile] = {}
    unsure = set()
    for pattern in {one.pattern for one in inbox.arrivals}:
        try:
            formats |= {file.path: file for file in find_files([pattern], job.ingest, schema)}
        except InputError:  # Reading the files one by one will say which is at fault.
            unsure.add(pattern)
    if corpus and not any(batch.note.get("texts") for batch in corpus.batches):
        formats = {path: file for path, file in formats.items() if file.format != "files"}
    return [
        one._replace(file=replace(formats.get(one.file.path, one.file), name=one.file.name))
        for one in inbox.arrivals
        if one.file.path in formats or one.pattern in unsure
    ]


def check_vocab(job: Job, arrivals: list[Arrival], corpus: Corpus | None) -> None:
    """A word list that is missing or has changed is no fault of the files that have come."""
    if not arrivals or (path := job.ingest.vocab) is None or needs_copy(path):
        return
    words = read_vocabulary(path)
    if corpus is None or any(one.file.format == "uci" for one in arrivals):
        return  # A UCI file says itself how much of the list counts.
    if (known := corpus.vocabulary()) is None or not words.equals(known):
        raise InputError(
            f"--vocab {path} is not the list that {corpus.location} was made with; "
            "leave the key out to go on as before, or choose a new home"
        )


class Intake:
    def __init__(self, job: Job, location: str, corpus: Corpus | None, cluster: Cluster) -> None:
        self.corpus = corpus
        self.unreadable: list[dict[str, str]] = []
        self._job, self._location, self._cluster = job, location, cluster

    def store(self, arrivals: list[Arrival], copies: dict[str, str]) -> None:
        if arrivals and self._cluster.remote:
            self._cluster.workers()  # A wrong address is no file's fault.
        texts = [one for one in arrivals if one.file.format == "files"]
        tables = [one for one in arrivals if one.file.format != "files"]
        size = -(-len(tables) // MOST_BATCHES) or 1
        for group in (texts, *(tables[k : k + size] for k in range(0, len(tables), size))):
            if group and self._store(group, copies):
                copies = {}

    def _store(self, group: list[Arrival], copies: dict[str, str]) -> bool:
        """A file that cannot be read holds no other up. It is tried again in each round."""
        files = [one.file if one.file.format else one.file.path for one in group]
        base, note = self.corpus or self._location, note_for(group, copies)
        try:
            with flags_as_keys("ingest"):
                self.corpus = write_waiting(files, base, self._job.ingest, self._cluster, note)
        except NoDocuments as error:
            log.info(str(error))
        except InputError as error:
            if len(group) > 1:
                half = len(group) // 2
                return self._store(group[:half], copies) | self._store(group[half:], {})
            self.unreadable.append(unreadable(group[0].key, error))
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
    replacing = job.retrain.repeats == "replace"
    repeats, before = Repeats(corpus, waiting, replacing, cluster), corpus.documents
    reasons = _screened(corpus, waiting, repeats, objection) if objection else {}
    for b in waiting:
        state: BatchState = "aside" if reasons.get(b) else "in"
        corpus = with_state(corpus, b, state, reason=reasons.get(b), replacing=replacing)
    corpus = _with_new_counts(recounted(corpus, repeats.applied(corpus), cluster), waiting)
    added = sum(corpus.batches[b].note["new"] for b in waiting if not reasons.get(b))
    if (replaced := before + added - corpus.documents) > 0:
        log.warning(f"documents replaced by later ones with their ids: {replaced:,}")
    return amend(corpus), [corpus.batches[b] for b in waiting]


def _with_new_counts(corpus: Corpus, numbers: list[int]) -> Corpus:
    """Note how many documents of these batches are no repeats. That depends on which are in."""
    batches = list(corpus.batches)
    for b in numbers:
        new = sum(shard.documents for shard in corpus.stored if shard.batch == b)
        batches[b] = replace(batches[b], note=batches[b].note | {"new": new})
    return replace(corpus, batches=tuple(batches))


def _screened(
    corpus: Corpus, waiting: list[int], repeats: Repeats, objection: Objection
) -> dict[int, str | None]:
    """Each batch is judged by what it alone would add. Those too small to judge go together."""
    parts = {}
    for b in waiting:
        trial = with_state(corpus, b, "in")
        parts[b] = [s for s in with_shards(trial, repeats.applied(trial)).shards if s.batch == b]
    sizes = {b: sum(shard.documents for shard in shards) for b, shards in parts.items()}
    doubtful = [b for b in waiting if not corpus.batches[b].note.get("accepted")]
    small = [b for b in doubtful if sizes[b] < LEAST_DOCUMENTS]
    reasons: dict[int, str | None] = {}
    for group in (small, *([b] for b in doubtful if b not in small)):
        together = view(corpus, [shard for b in group for shard in parts[b]])
        if together.documents >= LEAST_DOCUMENTS:
            reasons |= dict.fromkeys(group, objection(together, sum(sizes.values())))
    return reasons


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
