"""Read a home's live version, and enter new versions in its ledger.

A version is stored with its verdict, under the next number, and only one run can create it. The
ledger follows from the stored version alone, so any run can finish what a killed one began.
"""

from dataclasses import dataclass, replace
from functools import cached_property

from dharm.corpus.views import (
    newest,
    showing,
)
from dharm.errors import DharmError, Overtaken
from dharm.facts import Facts
from dharm.model.trained import TopicModel
from dharm.store import runs
from dharm.store.checkpoint import Checkpoints
from dharm.store.corpus import Corpus, open_corpus
from dharm.store.home import Home, Ledger, Version
from dharm.store.locations import join, remove_surely
from dharm.store.model import load_version, read_record, write_model
from dharm.store.runs import Runs
from dharm.store.staging import kind_of, remove_leftovers, staged
from dharm.training.term_counts import TermCounts
from dharm.training.warm.running_counts import read_term_counts, write_term_counts

_TAKEN = "another run has made this version"
_ERASED = "documents were erased while it was made"


def data_of(home: Home, entry: Version) -> Corpus:
    """What a version was trained on, in the shards of that time, which may since have gone."""
    return newest(open_corpus(home.corpus, entry.data.corpus), entry.data.documents)


def counted_by(home: Home, entry: Version, record: Facts) -> Runs:
    """The serials of the documents in the term counts of the version that has this `record`."""
    return runs.without(data_of(home, entry).serials, tuple(record.get("erased", ())))


@dataclass(frozen=True)
class LiveVersion:
    """The live version, read only if a round needs it, and then once."""

    home: Home
    ledger: Ledger

    @cached_property
    def model(self) -> TopicModel:
        return load_version(self.home, self.ledger)

    @cached_property
    def term_counts(self) -> TermCounts:
        return read_term_counts(self.home.model_of(self.ledger))

    @cached_property
    def data(self) -> Corpus:
        """The documents that it was made from, but for those that have been erased."""
        serials = counted_by(self.home, self.entry, self.model.record)
        return showing(open_corpus(self.home.corpus), serials)

    @property
    def entry(self) -> Version:
        return self.ledger.entry(self.ledger.promoted[-1])


def catch_up(home: Home) -> Ledger:
    """Enter the version that a run has stored, if the ledger lacks it."""

    def enter(ledger: Ledger) -> None:
        while kind_of(place := home.place("versions", ledger.last + 1)):
            record = read_record(place)
            entry = Version.from_json(record["round"])
            if record.get("erasures", 0) != ledger.erasures:
                entry.stored = False
                _overtake(entry, _ERASED)
            elif entry.status == "promoted" and entry.parent != ledger.live:
                _overtake(entry, f"version {ledger.live} went live while it was trained")
            ledger.versions.append(entry)
            if entry.status == "promoted":
                ledger.promoted.append(entry.version)

    return home.change(enter)


def _overtake(entry: Version, reason: str) -> None:
    entry.status, entry.overtaken, entry.reasons = "held back", True, [reason]


def store_version(home: Home, begun: Ledger, model: TopicModel, counts: TermCounts) -> Ledger:
    """Under the model's number, which only one run can take. Returns the ledger with it entered.

    `begun` is the ledger as it was before anything that the model is made from was read.
    """
    place = home.place("versions", model.version)
    try:
        if home.ledger().last >= model.version:
            raise Overtaken(_TAKEN)
        with staged(place, "model") as content:
            write_model(replace(model, record=model.record | {"erasures": begun.erasures}), content)
            write_term_counts(counts, content)
    except DharmError:
        if kind_of(place):
            raise Overtaken(_TAKEN) from None
        raise
    remove_leftovers(place)
    if not (ledger := catch_up(home)).entry(model.version).stored:
        remove_surely(checkpoints_of(home).location)
        remove_surely(place)
        raise Overtaken(_ERASED)
    return ledger


def checkpoints_of(home: Home) -> Checkpoints:
    return Checkpoints(join(home.location, "round"))


def enter_failure(home: Home, entry: Version, reason: str) -> Ledger:
    """Enter a version whose training gave no model."""
    entry.status, entry.reasons = "failed", [reason]

    def enter(ledger: Ledger) -> None:
        if ledger.last >= entry.version:
            raise Overtaken(_TAKEN)
        ledger.versions.append(entry)

    return home.change(enter)
