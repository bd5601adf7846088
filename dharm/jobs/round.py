"""One round of a job: take in what is new, retrain, judge, and deliver."""

import functools
import logging
from typing import Any

from dharm.errors import Overtaken
from dharm.facts import Facts
from dharm.jobs import delivery
from dharm.jobs.candidates import Candidate, Live, catch_up, in_window, is_due
from dharm.jobs.file import Job, flags_as_keys, read_job
from dharm.jobs.inbox import Inbox, look
from dharm.jobs.intake import Intake, Objection, admit, batch_facts, check_vocab, readable
from dharm.jobs.screening import Screen
from dharm.jobs.verdicts import enforce_verdicts
from dharm.jobs.versions import prune
from dharm.options import build
from dharm.parallel.cluster import Cluster, connect
from dharm.parallel.placement import Placement
from dharm.readers.planning import check_same_schema, new_schema
from dharm.readers.raw import estimate_seconds
from dharm.store.corpus import Batch, Corpus, open_corpus
from dharm.store.home import Home, Ledger
from dharm.store.locations import Location
from dharm.store.staging import kind_of
from dharm.system.interrupts import termination_as_interrupt

log = logging.getLogger("dharm")


ATTEMPTS = 5  # Each begins again from what the run that overtook it has stored.


def run(job: Location, *, dry_run: bool = False, refit: bool = False, **options: Any) -> Facts:
    """Do one round of the job in a TOML file. The options are `workers` and `scheduler`.

    The `outcome` is "promoted", "held back", "set aside", "nothing new", "busy" or "dry run".
    """
    (placement,) = build(options, Placement)
    asked = read_job(job, placement)
    if dry_run:
        return _preview(asked, refit)
    with flags_as_keys("ingest"):  # A mistake there is no file's fault, and makes no home.
        new_schema(asked.ingest, asked.ingest.vocab is not None)
    home = Home.create(asked.home)
    with termination_as_interrupt(), home.turn() as alone:
        for _ in range(ATTEMPTS if alone else 0):
            try:
                return _round(asked, home, refit)
            except Overtaken:
                log.info("another run has changed the home meanwhile; looking again")
    log.warning(f"another run is at work in {home.location}, so this one does nothing")
    return _result("busy", home.ledger())


def _result(outcome: str, ledger: Ledger, **facts: Any) -> Facts:
    empty: Facts = {"version": None, "changes": None}
    empty |= {key: [] for key in ("batches", "aside", "unfinished", "unreadable")}
    return {"outcome": outcome, "live": ledger.live, **empty, **facts}


def _survey(job: Job, home: Home | None) -> tuple[Corpus | None, Inbox]:
    """What is stored, and what has come. Raises if [ingest] does not fit the corpus."""
    corpus = open_corpus(home.corpus) if home and kind_of(home.corpus) else None
    with flags_as_keys("ingest"):
        if corpus:
            check_same_schema(corpus.schema, job.ingest, corpus.location)
        inbox = look(job, corpus)
        inbox.arrivals = readable(job, inbox, corpus)
        check_vocab(job, inbox.arrivals, corpus)
    return corpus, inbox


def _round(job: Job, home: Home, refit: bool) -> Facts:
    listed = len(home.ledger().versions)
    ledger = catch_up(home)
    if ledger.live:
        enforce_verdicts(home, job.ingest_placement)
    live = Live(home, ledger) if ledger.live else None
    corpus, facts = _take_in(job, home, live)
    if corpus is None:
        return _result("nothing new", ledger, **facts)
    data = in_window(corpus, job)
    if is_due(home, ledger, data, job) or (refit and data.shards):
        ledger = Candidate(job, home, ledger, data, refit).make(live)
        log.info(f"version {len(ledger.versions)}: {ledger.versions[-1]['status']}")
        corpus = enforce_verdicts(home, job.ingest_placement)
    del live  # It may be large, and delivery loads the model that is live now.
    delivery.deliver(job, home, ledger, corpus)
    # Summaries come last, so a missing one shows that its run died before it could say "held back".
    last, untold = len(ledger.versions), delivery.write_summaries(home, ledger)
    is_owed = last in untold and last != ledger.live and ledger.versions[-1]["reasons"]
    facts["aside"] = _aside(corpus)
    facts["batches"] = [batch_facts(corpus.batches[batch["batch"]]) for batch in facts["batches"]]
    if last == listed and not is_owed:
        log.info("there is nothing new to train on")
        aside = any(batch["state"] == "aside" for batch in facts["batches"])
        return _result("set aside" if aside else "nothing new", ledger, **facts)
    entry = ledger.versions[-1]
    facts |= {"version": entry, "changes": delivery.changes_of(home, entry)}
    if job.retrain.keep:
        prune(home.location, keep=job.retrain.keep)
    return _result("promoted" if entry["status"] == "promoted" else "held back", ledger, **facts)


def _take_in(job: Job, home: Home, live: Live | None) -> tuple[Corpus | None, Facts]:
    corpus, inbox = _survey(job, home)
    arrivals = inbox.arrivals
    for name in inbox.unfinished:
        log.info(f"{name} is still being written, and is left to a later round")
    seconds = estimate_seconds([one.file.path for one in arrivals]) if arrivals else 0
    with connect(job.ingest_placement, seconds) as cluster:
        intake = Intake(job, home.corpus, corpus, cluster)
        intake.store(arrivals, inbox.copies)
        corpus, batches = intake.corpus, list[Batch]()
        if corpus is not None:
            objection = _objection(live, cluster) if live and job.retrain.screen else None
            corpus, batches = admit(corpus, job, inbox.files, objection, cluster)
    facts = {"unfinished": inbox.unfinished, "unreadable": inbox.unreadable + intake.unreadable}
    return corpus, facts | {"batches": [batch_facts(batch) for batch in batches]}


def _objection(live: Live, cluster: Cluster) -> Objection:
    screen = functools.cache(lambda: Screen(live.model, live.census, live.data, cluster))
    return lambda batch, arrived: screen().objection(batch, arrived)


def _aside(corpus: Corpus) -> list[Facts]:
    return [batch_facts(batch) for batch in corpus.batches if batch.state == "aside"]


def _preview(job: Job, refit: bool) -> Facts:
    """Changes nothing, and makes no home."""
    home = Home.open(job.home) if kind_of(job.home) else None
    ledger = home.ledger() if home else Ledger()
    corpus, inbox = _survey(job, home)
    waiting = [batch_facts(b) for b in (corpus.batches if corpus else ()) if b.state == "waiting"]
    due = home and corpus and (refit or is_due(home, ledger, in_window(corpus, job), job))
    trains = bool(inbox.arrivals or waiting or due)
    return _result(
        "dry run",
        ledger,
        files=[{"file": one.key, "changed": one.changed} for one in inbox.arrivals],
        batches=waiting,
        aside=_aside(corpus) if corpus else [],
        unfinished=inbox.unfinished,
        unreadable=inbox.unreadable,
        trains=trains,
        exports=trains or bool(corpus and delivery.owed(job, ledger, corpus)),
    )
