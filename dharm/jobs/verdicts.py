"""Keep a home's corpus in step with its live version.

What a version added is set aside when that version is held back or rolled back, and comes in if it
is promoted after all. The ledger alone decides that, so a run can finish a killed one's work.
"""

import logging
from collections.abc import Mapping
from contextlib import AbstractContextManager

from dharm.corpus.counting import recounted
from dharm.corpus.matching import identified
from dharm.corpus.visibility import Visibility
from dharm.parallel.cluster import Cluster, connect
from dharm.parallel.placement import Placement
from dharm.store.batches import BatchState
from dharm.store.corpus import Corpus, change_corpus, open_corpus
from dharm.store.home import Home, Ledger

log = logging.getLogger("dharm")

SECONDS_PER_ID = 1e-6


def workers_for(corpus: Corpus, placement: Placement) -> AbstractContextManager[Cluster]:
    """As many as a pass over the corpus's ids is worth."""
    return connect(placement, SECONDS_PER_ID * corpus.documents)


def enforce_verdicts(home: Home, placement: Placement) -> Corpus:
    """Set batches aside or let them in, as the ledger demands. Returns the stored corpus."""

    def edit(corpus: Corpus) -> Corpus:
        ledger = home.ledger()
        if not (states := _states_due(corpus, ledger)):
            return corpus
        last = ledger.last_judged
        fate = "was held back" if last.status != "promoted" else "was rolled back"
        reason = f"version {last.version}, which had it, {fate}"
        if last.version == ledger.live:
            reason = f"version {last.version}, which lacks it, was promoted"
        for number in (number for number, state in states.items() if state == "aside"):
            corpus = corpus.with_note(number, reason=reason, rejected=True, accepted=False)
            log.info(f"batch {number} is set aside until `dharm accept`: {reason}")
        return with_states(corpus, states, placement)

    return change_corpus(home.corpus, edit)


def _states_due(corpus: Corpus, ledger: Ledger) -> dict[int, BatchState]:
    if ledger.live is None:  # With no model to compare, nothing speaks against a batch.
        return {}
    live = open_corpus(corpus.location, ledger.entry(ledger.live).data.corpus)
    out = {batch.number for batch in live.batches.out}
    doubtful = {*out, *range(len(live.batches), len(corpus.batches))}
    last, states = ledger.last_judged, dict[int, BatchState]()
    for number in sorted({*doubtful, *(batch.number for batch in corpus.batches.out)}):
        batch = corpus.batches[number]
        was_judged = batch.note.admitted <= last.data.corpus
        # Earlier releases did not note `admitted`, so their batches may be newer than they seem.
        was_judged &= last.version != ledger.live or batch.note.rejected
        if batch.state == "aside" and number not in doubtful:
            states[number] = "in"
        elif batch.state == "in" and number in doubtful and was_judged:
            states[number] = "aside"
    return states


def with_states(corpus: Corpus, states: Mapping[int, BatchState], placement: Placement) -> Corpus:
    """The corpus with these batches in or out, and its hidden rows to match. Not stored yet."""
    with workers_for(corpus, placement) as cluster:
        corpus = identified(corpus, cluster)
        for number, state in states.items():
            corpus = corpus.with_state(number, state)
        return recounted(corpus, Visibility(corpus, states).changed_shards(corpus), cluster)
