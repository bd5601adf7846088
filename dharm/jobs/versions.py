"""List, compare, promote, roll back and prune the versions in a job's home."""

import logging
import re
from collections.abc import Callable

from dharm.analysis.topics.changes import changes
from dharm.commands.settings import PruneSettings
from dharm.errors import InputError
from dharm.facts import Facts
from dharm.jobs.reports import report_of, withdraw_rejected_reports
from dharm.jobs.settings import KEPT_VERSIONS
from dharm.jobs.verdicts import enforce_verdicts
from dharm.options import public
from dharm.parallel.placement import Placement
from dharm.store import locations
from dharm.store.corpus import open_corpus, remove_old_manifests
from dharm.store.home import Home, Ledger
from dharm.store.locations import Location, join
from dharm.store.model import load_version

log = logging.getLogger("dharm")


@public()
def versions(home: Location) -> list[Facts]:
    """The versions at `home`, oldest first: whether `live` or `pinned`, and the `path` or None."""
    opened = Home.open(home)
    ledger = opened.ledger()
    return [
        {
            **{
                key: value
                for key, value in entry.to_json().items()
                if key not in ("attempt", "settings", "stored")
            },
            "live": entry.version == ledger.live,
            "pinned": entry.version in ledger.pinned,
            "path": opened.place("versions", entry.version) if entry.stored else None,
        }
        for entry in opened.history(ledger)
    ]


@public()
def compare(home: Location, old: int | None = None, new: int | None = None) -> Facts:
    """What changed at `home` from version `old` to `new`.

    By default `new` is the live version, and `old` its parent.
    """
    opened = Home.open(home)
    ledger = opened.ledger()
    later = load_version(opened, ledger, new)
    old = ledger.entry(later.version).parent if old is None else old
    if old is None:
        raise InputError(f"version {later.version} is the first, so name one to compare it with")
    recorded = later.record.get("changes")
    if recorded and recorded["previous"] == old:
        return dict(recorded)
    return changes(load_version(opened, ledger, old), later)


@public()
def promote(home: Location, version: int) -> None:
    """Make `version` live at `home`, even if it was held back. The corpus gets its batches."""
    opened = Home.open(home)
    load_version(opened, opened.ledger(), version)  # A damaged one must not go live.

    def edit(ledger: Ledger) -> None:
        opened.model_of(ledger, version)
        if ledger.live != version:
            ledger.promoted.append(version)

    _go_live(opened, edit)
    log.info(f"version {version} is live")


@public()
def rollback(home: Location) -> int:
    """Make the version at `home` live again that was so before, and return its number.

    The batches that have come since that version are set aside.
    """
    opened = Home.open(home)

    def edit(ledger: Ledger) -> None:
        earlier = [v for v in ledger.promoted[:-1] if ledger.entry(v).stored]
        while earlier and earlier[-1] == ledger.live:
            earlier.pop()
        if not earlier:
            raise InputError(f"{opened.location} has no earlier live version to go back to")
        load_version(opened, ledger, earlier[-1])
        ledger.promoted = earlier

    live = _go_live(opened, edit)
    log.info(f"version {live} is live again")
    return live


def _go_live(home: Home, edit: Callable[[Ledger], None]) -> int:
    ledger = home.change(edit)
    enforce_verdicts(home, Placement())
    withdraw_rejected_reports(home, ledger)
    return ledger.promoted[-1]


@public(PruneSettings)
def prune(home: Location, keep: int = PruneSettings.keep) -> list[int]:
    """Delete the models at `home` of all but the newest, the pinned and the last live versions.

    Their entries and summaries stay. Returns the versions that went.
    """
    return prune_versions(Home.open(home), PruneSettings(keep).keep)


def prune_versions(home: Home, keep: int | None) -> list[int]:
    """Without `keep`, the default holds for all versions but those that the home has inherited."""
    pruned, count = list[int](), keep or KEPT_VERSIONS

    def edit(ledger: Ledger) -> None:
        # One more that was live, as a reader may be loading it just now.
        wanted = {*ledger.promoted[-max(count, 2) :], *ledger.pinned}
        old = range(1 + (0 if keep else ledger.inherited), ledger.last - count + 1)
        entries = [e for e in ledger.stored if e.version in old and e.version not in wanted]
        pruned[:] = [entry.version for entry in entries]
        for entry in entries:
            entry.stored = False
        home.file_history(ledger)

    ledger = home.change(edit)
    remove_pruned(home, ledger)
    if pruned:
        log.info(f"pruned the versions {', '.join(map(str, pruned))}")
    return pruned


def remove_pruned(home: Home, ledger: Ledger) -> None:
    """Remove the reports, models, drafts and manifests of the versions that are not stored."""
    wanted, folder = {entry.version for entry in ledger.stored}, join(home.location, "versions")
    for name in locations.names_in(folder):
        match = re.fullmatch(r"(\.?)(\d+)(\.partial-.*)?", name)
        if match and int(match[2]) <= ledger.last and int(match[2]) not in wanted:
            locations.remove_surely(report_of(home, int(match[2])))
            locations.remove_surely(join(folder, name))
    if ledger.versions:
        manifests = {entry.data.corpus for entry in (*ledger.stored, ledger.versions[-1])}
        remove_old_manifests(open_corpus(home.corpus), manifests)


@public()
def pin(home: Location, version: int) -> None:
    """Keep `version` at `home` from being pruned."""
    opened = Home.open(home)

    def edit(ledger: Ledger) -> None:
        opened.model_of(ledger, version)
        ledger.pinned = sorted({*ledger.pinned, version})

    opened.change(edit)
    log.info(f"version {version} is kept until `dharm unpin`")


@public()
def unpin(home: Location, version: int) -> None:
    """Let `version` at `home` be pruned again."""

    def edit(ledger: Ledger) -> None:
        if version not in ledger.pinned:
            raise InputError(f"version {version} is not pinned; see `dharm versions`")
        ledger.pinned.remove(version)

    Home.open(home).change(edit)
    log.info(f"version {version} may be pruned")
