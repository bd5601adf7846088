"""Store new files as batches that wait, and then let each in or set it aside.

Each of the two steps ends in one new manifest, so a run that is killed between them leaves batches
waiting, and the next run finds them.
"""

import logging
from dataclasses import dataclass, replace

from dharm import tuning
from dharm.corpus.counting import recounted
from dharm.corpus.deletion import warn_of_deleted
from dharm.corpus.ingest import write_waiting
from dharm.corpus.matching import identified
from dharm.corpus.snapshots import FileStates
from dharm.corpus.views import showing, view, within
from dharm.corpus.visibility import REJECTED, Visibility
from dharm.errors import InputError, NoDocuments
from dharm.jobs.file import Job, flags_as_keys
from dharm.jobs.inbox import Arrival, Inbox, UnreadableFile, note_for, unreadable
from dharm.jobs.ledger import LiveVersion
from dharm.jobs.screening import Screen
from dharm.parallel.cluster import Cluster
from dharm.readers.companions import read_vocabulary
from dharm.readers.copies import needs_copy
from dharm.readers.discovery import find_files
from dharm.readers.files import InputFile
from dharm.readers.planning import new_schema
from dharm.store import runs
from dharm.store.batches import Batch, BatchState, Findings
from dharm.store.corpus import Corpus, amend
from dharm.text.embedder import EmbedderError

log = logging.getLogger("dharm")

MOST_BATCHES = 32  # A round. More files than this share batches.


def readable(job: Job, inbox: Inbox, corpus: Corpus | None) -> list[Arrival]:
    """The arrivals with their formats, less what `ingest` would pass over, such as a README."""
    schema = new_schema(job.ingest, job.ingest.vocab is not None)
    formats: dict[str, InputFile] = {}
    unsure, new = set(), {one.file.path for one in inbox.arrivals}
    for pattern in {one.pattern for one in inbox.arrivals}:
        try:
            formats |= {one.path: one for one in find_files([pattern], job.ingest, schema, new)}
        except InputError:  # Reading the files one by one will say which is at fault.
            unsure.add(pattern)
    if corpus and not corpus.batches.has_texts:
        formats = {path: file for path, file in formats.items() if file.format != "files"}
    return [
        one._replace(file=replace(formats.get(one.file.path, one.file), name=one.file.name))
        for one in inbox.arrivals
        if one.file.path in formats or one.pattern in unsure
    ]


def check_vocab(job: Job, arrivals: list[Arrival], corpus: Corpus | None) -> None:
    """Refuse a word list that is missing or has changed, before any file is blamed for it."""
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
    """Stores arrivals as waiting batches. `corpus` is the result so far."""

    def __init__(self, job: Job, location: str, corpus: Corpus | None, cluster: Cluster) -> None:
        self.corpus = corpus
        self.unreadable: list[UnreadableFile] = []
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
        """Whether a batch was stored. A group is halved until its unreadable files stand alone."""
        files = [one.file if one.file.format else one.file.path for one in group]
        base, note = self.corpus or self._location, note_for(group, copies)
        try:
            with flags_as_keys("ingest"):
                self.corpus = write_waiting(files, base, self._job.ingest, self._cluster, note)
        except NoDocuments as error:
            log.info(str(error))
        except EmbedderError:
            raise
        except InputError as error:
            if len(group) > 1:
                half = len(group) // 2
                return self._store(group[:half], copies) | self._store(group[half:], {})
            self.unreadable.append(unreadable(group[0].key, error))
        else:
            return True
        return False


def admit(
    corpus: Corpus, job: Job, files: FileStates, live: LiveVersion | None, cluster: Cluster
) -> tuple[Corpus, list[int]]:
    """Let each waiting batch in or set it aside. Returns the stored corpus, and their numbers.

    Batches are screened against `live`, if it is given.
    """
    waiting = [batch.number for batch in corpus.batches.out if batch.state == "waiting"]
    if not waiting:
        return corpus, []
    replacing, before = job.retrain.repeats == "replace", corpus.documents
    # If `repeats` has changed while a batch was aside, it is matched again, and so are later ones.
    stale = [b for b in waiting if corpus.batches[b].note.replacing == (not replacing)]
    again = range(min(stale, default=len(corpus.batches)), len(corpus.batches))
    for b in waiting:
        corpus = corpus.with_note(b, replacing=replacing)
    corpus = identified(corpus, cluster, replacing, files, min(again, default=None))
    visibility = Visibility(corpus, {*waiting, *again})
    corpus = visibility.with_unwanted_marked(corpus)
    reasons = (
        _screened(corpus, waiting, visibility, live, cluster) if live and live.data.shards else {}
    )
    for b in waiting:
        if not corpus.batches[b].note.accepted:
            objection = _objection_to_ids(corpus.batches[b]) or reasons.get(b)
            reasons[b] = objection or _objection_to_return(corpus, b, visibility)
        state: BatchState = "aside" if reasons.get(b) else "in"
        corpus = corpus.with_state(b, state, reason=reasons.get(b), admitted=corpus.version + 1)
    corpus = recounted(corpus, visibility.changed_shards(corpus), cluster)
    for b in waiting:  # How many of its documents are no repeats depends on which batches are in.
        own = corpus.batches[b].serials
        new = runs.without(own, corpus.history.deleted) if reasons.get(b) else corpus.serials
        corpus = corpus.with_note(b, new=runs.size(runs.common(own, new)))
    _warn([corpus.batches[b] for b in waiting if not reasons.get(b)], corpus.documents - before)
    return amend(corpus), waiting


def _findings(batch: Batch) -> Findings:
    return batch.note.matching.findings if batch.note.matching else Findings()


def _objection_to_ids(batch: Batch) -> str | None:
    found = _findings(batch)
    if found.rewritten < tuning.ids.most_rewritten and not found.rewritten_files:
        return None
    return (
        f"{found.rewritten:,} of its ids belong to stored documents with unrelated texts. "
        'Accept it to replace those, or first set [retrain] repeats = "keep" to have both'
    )


def _objection_to_return(corpus: Corpus, batch: int, visibility: Visibility) -> str | None:
    """Why to set a batch aside if it would bring back most of one that was rejected."""
    for other in corpus.batches.out:
        if other.number < batch and other.note.rejected and other.state in REJECTED:
            count, whole = visibility.brought_back(corpus, batch, other.number)
            if count >= tuning.screen.least_documents and 2 * count > whole:
                return (
                    f"it brings back {count:,} of the {whole:,} documents of batch {other.number}, "
                    "which was taken out. Accept it if its file has been mended"
                )
    return None


def _warn(admitted: list[Batch], growth: int) -> None:
    found = list(map(_findings, admitted))
    if (replaced := sum(batch.note.new or 0 for batch in admitted) - growth) > 0:
        log.warning(f"documents replaced by later ones with their ids: {replaced:,}")
    if count := sum(one.kept_beside for one in found):
        log.warning(f"documents whose id an unrelated one has too: {count:,}; all are kept")
    if count := sum(one.blank for one in found):
        log.warning(f"documents that came again without their text: {count:,}; they keep it")
    if count := sum(one.deleted for one in found):
        warn_of_deleted(count)


def _screened(
    corpus: Corpus, waiting: list[int], visibility: Visibility, live: LiveVersion, cluster: Cluster
) -> dict[int, str | None]:
    """The screen's objections to what each batch would add. Small batches are judged together."""
    parts = {}
    for b in waiting:
        trial = corpus.with_state(b, "in")
        trial = trial.with_shards(visibility.changed_shards(trial))
        parts[b] = within(trial, corpus.batches[b].serials).serials
    sizes = {b: runs.size(serials) for b, serials in parts.items()}
    screen = Screen(live.model, live.term_counts, live.data, sum(sizes.values()), cluster)
    doubtful = [b for b in waiting if not corpus.batches[b].note.accepted]
    small = [b for b in doubtful if sizes[b] < tuning.screen.least_documents]
    reasons: dict[int, str | None] = {}
    for group in (small, *([b] for b in doubtful if b not in small)):
        together = showing(corpus, runs.joined(parts[b] for b in group))
        if together.documents >= tuning.screen.least_documents:
            reasons |= dict.fromkeys(group, screen.objection(together))
        elif together.documents:
            reasons |= dict.fromkeys(group, _spam_with_earlier(corpus, together, screen))
    return reasons


def _spam_with_earlier(corpus: Corpus, few: Corpus, screen: Screen) -> str | None:
    """What shows spam in a `few` documents when they join the last small batches, if anything."""
    recent = corpus.batches[-tuning.screen.recent_batches :]
    small = (one for one in recent if 0 < (one.note.new or 0) < tuning.screen.least_documents)
    earlier = list(within(corpus, runs.joined(batch.serials for batch in small)).shards)
    spam = screen.spam_in(view(corpus, [*earlier, *few.shards])) if earlier else None
    return spam if spam and not screen.spam_in(view(corpus, earlier)) else None


@dataclass(frozen=True)
class BatchSummary:
    """A batch as `dharm batches` and `dharm run` report it."""

    batch: int
    state: BatchState
    files: list[str]
    documents: int
    new: int  # documents that are no repeats
    reason: str | None  # why it is aside

    @classmethod
    def of(cls, batch: Batch) -> "BatchSummary":
        note = batch.note
        files = list(note.files or (name for name, _ in batch.inputs))
        new = batch.documents if note.new is None else note.new
        reason = note.reason if batch.state == "aside" else None
        return cls(batch.number, batch.state, files, batch.documents, new, reason)
