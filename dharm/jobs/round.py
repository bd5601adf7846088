"""One round of a job: take in new files, retrain, judge the result, and write the exports."""

import logging
import time
from dataclasses import asdict, dataclass, field
from typing import Literal

from dharm.commands.settings import RoundSettings
from dharm.corpus.embedding import cost_over_reading
from dharm.corpus.expiry import expired, expiring
from dharm.corpus.raw import estimate_seconds
from dharm.errors import DharmError, Overtaken
from dharm.facts import Facts
from dharm.jobs import exports, reports, tables
from dharm.jobs.candidates import Candidate, in_window, is_due
from dharm.jobs.file import Job, flags_as_keys, read_job
from dharm.jobs.inbox import Arrival, Inbox, UnreadableFile, scan_inputs
from dharm.jobs.intake import BatchSummary, Intake, admit, check_vocab, readable
from dharm.jobs.ledger import LiveVersion, catch_up
from dharm.jobs.monitoring import RoundLine
from dharm.jobs.upkeep import ATTEMPTS, keep_up
from dharm.jobs.verdicts import enforce_verdicts
from dharm.jobs.versions import prune_versions
from dharm.options import public
from dharm.parallel.cluster import connect
from dharm.parallel.placement import Placement, Scheduler
from dharm.readers.planning import check_same_schema, new_schema
from dharm.store.batches import BatchState
from dharm.store.corpus import Corpus, change_corpus, open_corpus
from dharm.store.home import Home, Ledger
from dharm.store.locations import Location
from dharm.store.staging import kind_of
from dharm.system.interrupts import termination_as_interrupt
from dharm.text.embedder_files import find_embedder

log = logging.getLogger("dharm")


@dataclass
class RoundResult:
    """What `run` returns, as a dictionary."""

    outcome: Literal["promoted", "held back", "set aside", "nothing new", "busy", "dry run"]
    live: int | None
    version: Facts | None = None  # the ledger's entry for the version that the round made
    changes: Facts | None = None  # how that version's topics differ from its parent's
    batches: list[BatchSummary] = field(default_factory=list)  # those that the round decided on
    aside: list[BatchSummary] = field(default_factory=list)  # all that await their owner
    unfinished: list[str] = field(default_factory=list)  # files that are still being written
    unreadable: list[UnreadableFile] = field(default_factory=list)


@public(RoundSettings, Placement)
def run(
    job: Location,
    *,
    dry_run: bool = False,
    refit: bool = False,
    workers: int | None = None,
    scheduler: Scheduler | None = None,
) -> Facts:
    """Do one round of the job in the TOML file `job`. `workers` or `scheduler` overrides it.

    The `outcome` is "promoted", "held back", "set aside", "nothing new", "busy" or "dry run".
    """
    placement = Placement.among(locals())
    asked = read_job(job, placement)
    if dry_run:
        return _preview(asked, refit)
    with flags_as_keys("ingest"):  # A mistake there is no file's fault, and makes no home.
        new_schema(asked.ingest, asked.ingest.vocab is not None)
    home = Home.create(asked.home)
    with termination_as_interrupt(), home.run_lock() as alone:
        started = time.monotonic()
        for _ in range(ATTEMPTS if alone else 0):
            try:
                return _recorded(asked, home, asdict(_round(asked, home, refit)), started)
            except Overtaken:
                log.info("another run has changed the home meanwhile; looking again")
            except Exception:
                _recorded(asked, home, {"outcome": "failed"}, started)
                raise
    log.warning(f"another run is at work in {home.location}, so this one does nothing")
    return asdict(RoundResult("busy", home.ledger().live))


def _recorded(job: Job, home: Home, result: Facts, started: float) -> Facts:
    """Leave the round's line and its metrics. A round's work stands even if that fails."""
    line = RoundLine.of(home, result, time.monotonic() - started)
    try:
        line.append_to(home)
        if job.export.metrics:
            line.write_metrics(home, job.export.metrics)
    except DharmError as error:
        log.warning(f"the round's figures were not written: {error}")
    return result


def _expiry(job: Job) -> float:
    """The time before which deliveries no longer count."""
    days = job.retrain.expiry_days
    return time.time() - days * 86_400 if days else 0


def _survey(job: Job, home: Home | None) -> tuple[Corpus | None, Inbox]:
    """What is stored, and what has come. Raises if [ingest] does not fit the corpus."""
    corpus = open_corpus(home.corpus) if home and kind_of(home.corpus) else None
    with flags_as_keys("ingest"):
        if corpus:
            check_same_schema(corpus.schema, job.ingest, corpus.location)
        inbox = scan_inputs(job, corpus)
        inbox.arrivals = readable(job, inbox, corpus)
        check_vocab(job, inbox.arrivals, corpus)
    return corpus, inbox


def _round(job: Job, home: Home, refit: bool) -> RoundResult:
    versions_before = home.ledger().last
    ledger = catch_up(home)
    if ledger.live:
        enforce_verdicts(home, job.ingest_placement)
    live = LiveVersion(home, ledger) if ledger.live else None
    corpus, decided, inbox = _take_in(job, home, live)
    result = RoundResult("nothing new", ledger.live)
    result.unfinished, result.unreadable = inbox.unfinished, inbox.unreadable
    if corpus is None:
        return result
    data = in_window(corpus, job)
    if is_due(home, ledger, data, job) or (refit and data.shards):
        ledger = Candidate(job, home, ledger, data, refit).make(live)
        log.info(f"version {ledger.last}: {ledger.versions[-1].status}")
        corpus = enforce_verdicts(home, job.ingest_placement)
    del live  # It may be large, and the exports load the model that is live now.
    prune_versions(home, job.retrain.keep)
    corpus, ledger, summarised = _erase_and_export(job, home, corpus)
    last = ledger.last
    is_unreported = last in summarised and last != ledger.live and ledger.entry(last).reasons
    result.live, result.aside = ledger.live, _batches_that_are("aside", corpus)
    result.batches = [BatchSummary.of(corpus.batches[number]) for number in decided]
    if last == versions_before and not is_unreported:
        log.info("there is nothing new to train on")
        if any(batch.state == "aside" for batch in result.batches):
            result.outcome = "set aside"
        return result
    entry = ledger.entry(last)
    result.outcome = "promoted" if entry.status == "promoted" else "held back"
    result.version, result.changes = entry.to_json(), reports.changes_of(home, entry)
    return result


def _erase_and_export(job: Job, home: Home, corpus: Corpus) -> tuple[Corpus, Ledger, list[int]]:
    """Returns the stored corpus and ledger, and the versions whose summaries were missing."""
    deleted = corpus.history.deleted
    for name in job.export.tables.values():  # A home of format 1 has tables, but no record of them.
        tables.record_table(name, home)
    corpus, ledger = keep_up(home, corpus, job.ingest_placement), home.ledger()
    exports.refresh(job, home, ledger, corpus)
    # Summaries come last, so a missing one shows that its run died before it could say "held back".
    summarised = reports.write_summaries(home, ledger)
    if (newest := open_corpus(home.corpus)).history.deleted == deleted:
        return corpus, ledger, summarised
    # Another run may have erased those documents before this one wrote of them.
    exports.take_back(home, ledger, summarised)
    return _erase_and_export(job, home, newest)


def _take_in(
    job: Job, home: Home, live: LiveVersion | None
) -> tuple[Corpus | None, list[int], Inbox]:
    """Store and screen new files. Returns the corpus, the batches decided on, and the inbox."""
    corpus, inbox = _survey(job, home)
    arrivals = inbox.arrivals
    for name in inbox.unfinished:
        log.info(f"{name} is still being written, and is left to a later round")
    with connect(job.ingest_placement, _seconds_to_store(job, arrivals, corpus)) as cluster:
        intake = Intake(job, home.corpus, corpus, cluster)
        intake.store(arrivals, inbox.copies)
        inbox.unreadable += intake.unreadable
        if intake.corpus is None:
            return None, [], inbox
        judge = live if job.retrain.screen else None
        corpus, decided = admit(intake.corpus, job, inbox.files, judge, cluster)
        if (before := _expiry(job)) and expiring(corpus, before):
            corpus = change_corpus(home.corpus, lambda newest: expired(newest, before, cluster))
        return corpus, decided, inbox


def _seconds_to_store(job: Job, arrivals: list[Arrival], corpus: Corpus | None) -> float:
    if not arrivals:
        return 0
    embedder = corpus.schema.embedder if corpus else None
    if corpus is None and job.ingest.embed is not None:
        with flags_as_keys("ingest"):
            embedder = find_embedder(job.ingest.embed)
    return estimate_seconds([one.file.path for one in arrivals]) * cost_over_reading(embedder)


def _batches_that_are(state: BatchState, corpus: Corpus | None) -> list[BatchSummary]:
    return [BatchSummary.of(b) for b in (corpus.batches.out if corpus else ()) if b.state == state]


def _preview(job: Job, refit: bool) -> Facts:
    """What a round would do. It changes nothing, and makes no home."""
    home = Home.open(job.home) if kind_of(job.home) else None
    ledger = home.ledger() if home else Ledger()
    corpus, inbox = _survey(job, home)
    result = RoundResult("dry run", ledger.live)
    result.unfinished, result.unreadable = inbox.unfinished, inbox.unreadable
    result.batches = _batches_that_are("waiting", corpus)
    result.aside = _batches_that_are("aside", corpus)
    due = home and corpus and (refit or is_due(home, ledger, in_window(corpus, job), job))
    ages = corpus and _expiry(job) and expiring(corpus, _expiry(job))
    trains = bool(inbox.arrivals or result.batches or due or ages)
    return asdict(result) | {
        "files": [{"file": one.key, "changed": one.changed} for one in inbox.arrivals],
        "trains": trains,
        "exports": trains or bool(corpus and exports.due(job, ledger, corpus)),
    }
