"""A job's home: its corpus, its versions, and a ledger that says which of them is live."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import UNSET, UnsetType

from dharm.errors import DharmError, InputError
from dharm.facts import Facts
from dharm.store import numbered
from dharm.store.locations import Location, is_local, join, locate
from dharm.store.staging import create_in_place, kind_of, open_store, raise_format
from dharm.system.drafts import lock

HISTORY_PAGE = 25  # entries


class Score(msgspec.Struct, frozen=True):
    """One comparison of a candidate with the live model. A value that is not finite is None."""

    documents: str  # which held-out documents: "old", "recent" or "departed"
    count: int
    measure: str
    live: float | None
    candidate: float | None
    margin: float | None  # the difference that chance explains
    passed: bool


class VersionData(msgspec.Struct, frozen=True):
    """What a version was trained on: the last `documents` of the version `corpus` of the corpus."""

    corpus: int
    documents: int
    added: int  # since its parent, like the next
    removed: int


class Version(msgspec.Struct, kw_only=True):
    """A ledger's entry for one trained candidate, whether or not it went live."""

    version: int  # counted from 1
    parent: int | None  # the version that was live when its training began
    time: str
    attempt: str  # a checksum of its data and settings, so that no round trains the same again
    settings: str | UnsetType = UNSET  # a checksum of its settings alone
    data: VersionData
    afresh: bool  # whether it was fitted without a warm start
    tolerance: float
    seconds: float | UnsetType = UNSET
    status: Literal["promoted", "held back", "failed"] = "failed"
    reasons: list[str] = []  # why it was not promoted
    scores: list[Score] = []
    topics: int | UnsetType = UNSET
    words: int | UnsetType = UNSET
    gain: float | UnsetType | None = UNSET
    stored: bool = False  # whether the home has its model
    overtaken: bool = False  # whether another version went live while it was trained

    @classmethod
    def from_json(cls, entry: Facts) -> "Version":
        """The stored format marks an overtaken version by a null `attempt`."""
        lost = {"attempt": "", "overtaken": True} if entry["attempt"] is None else {}
        return msgspec.convert(entry | lost, cls)

    def to_json(self) -> Facts:
        entry: Facts = msgspec.to_builtins(self)
        return entry | {"attempt": None} if entry.pop("overtaken") else entry


@dataclass
class Ledger:
    """The state of a home: its versions, which of them is live, and the names of their topics."""

    # In order: the newest, and those with a model. The home's `history` has all earlier ones.
    versions: list[Version] = field(default_factory=list)
    promoted: list[int] = field(default_factory=list)  # The last is live. A rollback removes it.
    # Keyed "ID@VERSION", by the version in which the id got its meaning. "" takes a name away.
    names: dict[str, str] = field(default_factory=dict)
    named_for: dict[str, list[str]] = field(default_factory=dict)  # its best words at that time
    delivered: str | None = None  # a checksum of what the exports were last made from
    pinned: list[int] = field(default_factory=list)  # never pruned
    filed: int = 0  # the versions that are in the home's `history`
    # The versions of a home of format 1, which kept all. They go only if its owner asks for that.
    inherited: int = 0
    erasures: int = 0  # A version that was begun before the last may have what that erased.

    @classmethod
    def from_json(cls, state: Facts) -> "Ledger":
        ledger = cls(**state)
        if "filed" not in state:
            ledger.inherited = len(ledger.versions)
        ledger.versions = [Version.from_json(entry) for entry in state.get("versions", ())]
        return ledger

    def to_json(self) -> Facts:
        return {**msgspec.to_builtins(self), "versions": [one.to_json() for one in self.versions]}

    def entry(self, version: int) -> Version:
        return next(entry for entry in reversed(self.versions) if entry.version == version)

    @property
    def last(self) -> int:
        """The number of the newest version, or 0."""
        return self.versions[-1].version if self.versions else 0

    @property
    def stored(self) -> list[Version]:
        return [entry for entry in self.versions if entry.stored]

    @property
    def live(self) -> int | None:
        return self.promoted[-1] if self.promoted else None

    @property
    def last_judged(self) -> Version:
        """The newest version that was judged against the model that it would have replaced."""
        return next(entry for entry in reversed(self.versions) if not entry.overtaken)


@dataclass(frozen=True)
class Home:
    """The folder or URL in which a job keeps its work."""

    location: str

    @classmethod
    def open(cls, location: Location) -> "Home":
        return cls(open_store(location, "home"))

    @classmethod
    def create(cls, location: Location) -> "Home":
        create_in_place(locate(location), "home")
        return cls.open(location)

    @classmethod
    def of_corpus(cls, location: str) -> "Home | None":
        above = location.removesuffix("/corpus")
        return cls.open(above) if kind_of(above) == "home" else None

    @property
    def corpus(self) -> str:
        return join(self.location, "corpus")

    def place(self, folder: str, version: int) -> str:
        """A version's path in the folder `versions` or `reports`."""
        return join(self.location, folder, f"{version:06d}")

    def ledger(self) -> Ledger:
        return Ledger.from_json(numbered.read_newest(join(self.location, "ledger"))[1])

    def change(self, edit: Callable[[Ledger], None]) -> Ledger:
        """Apply `edit` to the newest ledger, and again if another writer was quicker."""
        folder = join(self.location, "ledger")
        while True:
            number, state = numbered.read_newest(folder)
            ledger = Ledger.from_json(state)
            before = ledger.to_json()
            edit(ledger)
            after = ledger.to_json()
            if after == before:
                return ledger
            raise_format(self.location)
            if numbered.create(folder, number + 1, after):
                numbered.remove_old(folder)
                return ledger

    def mark_exports(self, checksum: str | None) -> None:
        """Note what the exports were made from. None makes them due."""
        self.change(lambda ledger: setattr(ledger, "delivered", checksum))

    def file_history(self, ledger: Ledger) -> None:
        """Move old entries out of a ledger that is being changed, so that it stays small."""
        while ledger.last - ledger.filed >= 2 * HISTORY_PAGE:
            page = [ledger.entry(ledger.filed + k + 1) for k in range(HISTORY_PAGE)]
            entries = [msgspec.structs.replace(one, stored=False).to_json() for one in page]
            ledger.filed += HISTORY_PAGE
            numbered.create(join(self.location, "history"), ledger.filed, {"versions": entries})
        stored = {entry.version for entry in ledger.stored}
        ledger.versions = [
            one for one in ledger.versions if one.stored or one.version > ledger.filed
        ]
        ledger.promoted = [version for version in ledger.promoted if version in stored]

    def history(self, ledger: Ledger) -> list[Version]:
        """Every version's entry, oldest first."""
        folder = join(self.location, "history")
        pages = (numbered.read(folder, n) for n in numbered.numbers_in(folder) if n <= ledger.filed)
        filed = [Version.from_json(entry) for page in pages for entry in page["versions"]]
        return list({entry.version: entry for entry in (*filed, *ledger.versions)}.values())

    def redact_old_ledgers(self) -> None:
        """Take the words that topics were named for out of the ledgers that no longer count."""
        folder = join(self.location, "ledger")
        numbered.redact(folder, lambda old: old | {"named_for": {}}, numbered.newest(folder))

    def model_of(self, ledger: Ledger, version: int | None = None) -> str:
        """Where a version's model is: by default, the live one's."""
        version = ledger.live if version is None else version
        if version is None:
            raise InputError(f"{self.location} has no promoted version yet; `dharm run` makes one")
        if not 1 <= version <= ledger.last:
            raise InputError(f"{self.location} has no version {version}; see `dharm versions`")
        if version not in (entry.version for entry in ledger.stored):
            failed = (one.version for one in self.history(ledger) if one.status == "failed")
            why = "its training failed" if version in failed else "it has been pruned"
            raise InputError(f"version {version} of {self.location} has no model: {why}")
        return self.place("versions", version)

    @contextlib.contextmanager
    def run_lock(self) -> Iterator[bool]:
        """Lock the home for one run. Yields False if another run is known to hold the lock.

        This only saves work: runs stay correct without it. The lock ends with its process.
        """
        with contextlib.ExitStack() as stack:
            root = Path(self.location, "zarr.json")
            yield not is_local(self.location) or lock(root, stack) is not False

    @contextlib.contextmanager
    def between_runs(self, verb: str) -> Iterator[None]:
        """Hold the `run_lock`, or refuse to do what the `verb` says."""
        with self.run_lock() as alone:
            if not alone:
                raise self.busy(verb)
            yield

    def busy(self, verb: str) -> DharmError:
        return DharmError(f"a run is at work in {self.location}; {verb} it when that has ended")
