"""Keep a corpus or a home compact, and erase from it what has been deleted."""

import logging
from dataclasses import replace

from dharm.analysis.search.indexing import update_home_index
from dharm.corpus.compaction import Compaction, remove_obsolete
from dharm.corpus.matching import identified
from dharm.corpus.repeats import with_earlier_texts
from dharm.errors import Overtaken
from dharm.facts import Facts
from dharm.jobs.erasure import Erasure
from dharm.jobs.ledger import catch_up
from dharm.jobs.redaction import forget_text_files
from dharm.jobs.settings import KEPT_VERSIONS
from dharm.jobs.verdicts import enforce_verdicts, workers_for
from dharm.options import public
from dharm.parallel.cluster import connect
from dharm.parallel.placement import Placement, Scheduler
from dharm.store import runs
from dharm.store.corpus import Corpus, change_corpus, open_corpus, remove_old_manifests
from dharm.store.home import Home
from dharm.store.locations import Location, join, size
from dharm.store.runs import Runs
from dharm.system.interrupts import termination_as_interrupt

log = logging.getLogger("dharm")

ATTEMPTS = 5  # Each begins again from what the run that overtook it has stored.
# Erasing expired documents rewrites every kept version, so it waits for this share of the rows.
LAPSED = 0.1


@public(Placement)
def compact(
    corpus: Location, *, workers: int | None = None, scheduler: Scheduler | None = None
) -> Facts:
    """Merge the small shards of `corpus` or a job's home, and erase what has been deleted.

    Returns its `documents`, and its `shards` and stored `rows`, each as [before, after].
    """
    placement, before = Placement.among(locals()), open_corpus(corpus)
    home = Home.of_corpus(before.location)
    with termination_as_interrupt():
        for attempt in range(ATTEMPTS):
            try:
                after = (
                    _compact_home(home, placement) if home else _compact_plain(corpus, placement)
                )
                break
            except Overtaken:
                if attempt == ATTEMPTS - 1:
                    raise
    shards = [len(one.stored) for one in (before, after)]
    rows = [runs.size(one.stored_serials) for one in (before, after)]
    log.info(
        f"{shards[0]:,} shards with {rows[0]:,} rows have become {shards[1]:,} with {rows[1]:,}; "
        f"the corpus has {after.documents:,} documents"
    )
    return {"documents": after.documents, "shards": shards, "rows": rows}


def _compact_plain(location: Location, placement: Placement) -> Corpus:
    corpus = open_corpus(location)
    erased = runs.common(corpus.history.deleted, corpus.stored_serials)
    corpus = forget_text_files(corpus) if erased else corpus
    work = Compaction(corpus, erased, _hidden(corpus), thorough=True)
    corpus = remove_obsolete(_compacted(work, placement))
    remove_old_manifests(corpus, set())
    return corpus


def _compact_home(home: Home, placement: Placement) -> Corpus:
    with home.between_runs("compact"):
        catch_up(home)
        return keep_up(home, enforce_verdicts(home, placement), placement, thorough=True)


def _compacted(work: Compaction, placement: Placement) -> Corpus:
    if not work.is_due:
        return work.corpus
    with connect(placement, work.seconds) as cluster:
        return work.run(cluster)


def keep_up(home: Home, corpus: Corpus, placement: Placement, thorough: bool = False) -> Corpus:
    """Erase and compact what is due, or if `thorough` all there is. Returns the stored corpus."""
    corpus = _with_record(corpus, placement)
    history, stored = corpus.history, corpus.stored_serials
    deleted = runs.common(with_earlier_texts(corpus, history.unerased), stored)
    is_time = thorough or runs.size(history.lapsed) >= LAPSED * runs.size(stored)
    lapsed = history.lapsed if is_time else ()
    came_again = runs.without(runs.common(history.deleted, stored), history.unerased)
    if corpus.batches.has_texts:  # The names of their files are on record again.
        deleted = runs.union(deleted, came_again)
    if deleted or lapsed:
        with workers_for(corpus, placement) as cluster:
            corpus = Erasure(home, catch_up(home), corpus, deleted, lapsed, cluster).run()
    work = Compaction(corpus, runs.union(deleted, lapsed, came_again), _hidden(corpus), thorough)
    if work.superseded and work.is_due:
        work = replace(work, superseded=_out_of_reach(home, corpus, work.superseded))
    corpus = _compacted(work, placement)
    if corpus.history.untidy or thorough:
        update_home_index(home, corpus, placement, wanted=False)
        corpus = remove_obsolete(corpus)
    return corpus


def _with_record(corpus: Corpus, placement: Placement) -> Corpus:
    """With the record of repeats and the shards' sizes, which a home of format 1 lacks."""
    unmatched = corpus.batches.holding(runs.span(corpus.history.matched, corpus.rows))
    can_wait = all(batch.state == "waiting" and not corpus.history.unerased for batch in unmatched)
    if can_wait and all(shard.bytes for shard in corpus.stored):
        return corpus
    with workers_for(corpus, placement) as cluster:
        return change_corpus(corpus.location, lambda one: _measured(identified(one, cluster)))


def _measured(corpus: Corpus) -> Corpus:
    unknown = (shard for shard in corpus.stored if not shard.bytes)
    return corpus.with_shards(
        replace(shard, bytes=size(join(corpus.location, shard.path))) for shard in unknown
    )


def _hidden(corpus: Corpus) -> Runs:
    """The stored rows that are repeats or have been replaced, in batches that are in."""
    history = corpus.history
    others = runs.union(corpus.serials, history.deleted, history.lapsed, corpus.batches.rows_out)
    return runs.without(corpus.stored_serials, others)


def _out_of_reach(home: Home, corpus: Corpus, hidden: Runs) -> Runs:
    """Those of the hidden rows that no kept version has, and that no rollback could make show."""
    ledger = home.ledger()
    recent = [
        e for e in ledger.stored if e.version == ledger.live or e.version not in ledger.pinned
    ]
    for entry in ledger.stored:
        then = open_corpus(corpus.location, entry.data.corpus)
        hidden = runs.without(hidden, then.serials)
        if entry in recent[-KEPT_VERSIONS:]:  # Batches that it lacks may yet come in one by one.
            hidden = runs.common(hidden, runs.without((0, then.rows), then.batches.rows_out))
    return hidden if recent else ()
