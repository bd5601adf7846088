"""A job's home: its corpus, its versions, and a ledger that says which of them is live."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from dharm.errors import InputError
from dharm.store import numbered
from dharm.store.locations import Location, is_local, join, locate, lock
from dharm.store.staging import create_in_place, open_store


@dataclass
class Ledger:
    # For each version in order, from 1: its `status`, `reasons`, `data`, `scores` and so on.
    versions: list[dict[str, Any]] = field(default_factory=list)
    promoted: list[int] = field(default_factory=list)  # The last is live. A rollback removes it.
    # Keyed "ID@VERSION", by the version in which the id got its meaning. "" takes a name away.
    names: dict[str, str] = field(default_factory=dict)
    named_for: dict[str, list[str]] = field(default_factory=dict)  # its best words at that time
    delivered: str | None = None  # identifies what the exports and the index were last made from

    @property
    def live(self) -> int | None:
        return self.promoted[-1] if self.promoted else None

    @property
    def last_judged(self) -> dict[str, Any]:
        """The newest version, but for one that was overtaken by a rollback as it was trained."""
        return next(entry for entry in reversed(self.versions) if entry["attempt"])


@dataclass(frozen=True)
class Home:
    location: str

    @classmethod
    def open(cls, location: Location) -> "Home":
        return cls(open_store(location, "home"))

    @classmethod
    def create(cls, location: Location) -> "Home":
        create_in_place(locate(location), "home")
        return cls.open(location)

    @property
    def corpus(self) -> str:
        return join(self.location, "corpus")

    def place(self, folder: str, version: int) -> str:
        """Of a version's part in `versions`, `indexes` or `reports`."""
        return join(self.location, folder, version_name(version))

    def ledger(self) -> Ledger:
        return Ledger(**numbered.read_newest(join(self.location, "ledger"))[1])

    def change(self, edit: Callable[[Ledger], None]) -> Ledger:
        """Apply `edit` to the newest ledger, and again if another writer was quicker."""
        folder = join(self.location, "ledger")
        while True:
            number, state = numbered.read_newest(folder)
            ledger = Ledger(**state)
            before = dataclasses.asdict(ledger)
            edit(ledger)
            after = dataclasses.asdict(ledger)
            if after == before or numbered.create(folder, number + 1, after):
                numbered.remove_old(folder)
                return ledger

    def model_of(self, ledger: Ledger, version: int | None = None) -> str:
        """Where a version's model is: by default, the live one's."""
        version = ledger.live if version is None else version
        if version is None:
            raise InputError(f"{self.location} has no promoted version yet; `dharm run` makes one")
        if not 1 <= version <= len(ledger.versions):
            raise InputError(f"{self.location} has no version {version}; see `dharm versions`")
        entry = ledger.versions[version - 1]
        if not entry["stored"]:
            why = "its training failed" if entry["status"] == "failed" else "it has been pruned"
            raise InputError(f"version {version} of {self.location} has no model: {why}")
        return self.place("versions", version)

    @contextlib.contextmanager
    def turn(self) -> Iterator[bool]:
        """Says whether no other run is at work here, as far as the system can tell.

        This only saves work: runs stay correct without it. The lock ends with its process.
        """
        with contextlib.ExitStack() as stack:
            yield _lock(self.location, stack)


def _lock(location: str, stack: contextlib.ExitStack) -> bool:
    return not is_local(location) or lock(Path(location, "zarr.json"), stack) is not False


def version_name(version: int) -> str:
    return f"{version:06d}"
