"""What a job writes besides its versions: summaries, the report, exported codes and the index.

All of it can be made again from the home, so a run makes whatever is missing or out of date.
"""

import contextlib
import dataclasses
import itertools
import json
import logging
import os
import re
from collections.abc import Callable, Iterator

import numpy as np

from dharm.analysis.search.indexing import update_home_index
from dharm.commands.assign import assign
from dharm.commands.report import report
from dharm.commands.transform import transform
from dharm.errors import DharmError
from dharm.facts import Facts
from dharm.jobs.file import Job
from dharm.jobs.summary import version_lines
from dharm.store import locations, runs
from dharm.store.arrays import checksum_of
from dharm.store.codes import blank_codes, remove_codes
from dharm.store.corpus import Corpus
from dharm.store.home import Home, Ledger, Version
from dharm.store.model import load_version, read_example_ids, read_record
from dharm.store.runs import Runs
from dharm.store.staging import remove_leftovers

log = logging.getLogger("dharm")

EXPORTED = "exported.json"  # In the home: every name that the job has given its tables.


def changes_of(home: Home, entry: Version) -> Facts | None:
    """How a version's topics differ from its parent's, if that is on record."""
    place = home.place("versions", entry.version)
    return read_record(place).get("changes") if entry.stored else None


def write_summaries(home: Home, ledger: Ledger) -> list[int]:
    """Write the summaries of the newest versions that have none, and return those versions."""

    def lacks_one(entry: Version) -> bool:
        return locations.read_file(home.place("reports", entry.version) + ".json") is None

    missing = list(itertools.takewhile(lacks_one, reversed(ledger.versions)))[::-1]
    for entry in missing:
        _write_summary(home, {**entry.to_json(), "changes": changes_of(home, entry)})
    return [entry.version for entry in missing]


def _write_summary(home: Home, facts: Facts) -> None:
    place = home.place("reports", facts["version"])
    text = "".join(f"{line}\n" for line in version_lines(facts, facts["changes"]))
    locations.replace_file(f"{place}.txt", text.encode())
    locations.replace_file(f"{place}.json", json.dumps(facts, indent=2).encode())


def _summaries(home: Home) -> Iterator[Facts]:
    folder = locations.join(home.location, "reports")
    for name in locations.names_in(folder):
        if re.fullmatch(r"\d+\.json", name):
            with contextlib.suppress(ValueError):  # Its owner may have changed it.
                facts = json.loads(locations.read_file(locations.join(folder, name)) or "")
                yield {"changes": None} | facts


def summarised_changes(home: Home) -> list[Facts | None]:
    return [facts["changes"] for facts in _summaries(home)]


def redact_summaries(home: Home, edit: Callable[[Facts], Facts]) -> None:
    """Change the `changes` in every summary. Any that a killed run left unfinished is removed."""
    folder = locations.join(home.location, "reports")
    names = set(locations.names_in(folder))
    for facts in _summaries(home):
        if (changes := edit(facts["changes"])) != facts["changes"]:
            with contextlib.suppress(ValueError, KeyError):  # Its owner may have changed it.
                _write_summary(home, facts | {"changes": changes})
    for name in sorted(names):
        if name.endswith(locations.UNFINISHED) or (
            re.fullmatch(r"\d+\.txt", name) and f"{name[:-4]}.json" not in names
        ):
            locations.remove_surely(locations.join(folder, name))
    remove_leftovers(_report_of(home, 0))


@contextlib.contextmanager
def report_withdrawn(home: Home, ledger: Ledger, version: int) -> Iterator[None]:
    """A version's report goes before the version changes. The live one's is then written again."""
    is_wanted = version == ledger.live and locations.names_in(_report_of(home, version))
    locations.remove_surely(_report_of(home, version))
    if version == ledger.live:
        home.change(lambda newest: setattr(newest, "delivered", None))
    yield
    if is_wanted:
        report(load_version(home, ledger), _report_of(home, version), overwrite=True)


def due(job: Job, ledger: Ledger, corpus: Corpus) -> str | None:
    """A checksum of what the exports must be made from, or None if they are up to date."""
    export, tables = dataclasses.asdict(job.export), job.export.tables
    del export["metrics"], export["assignments"]  # Earlier releases' checksums lack these keys.
    export |= {key: name.removeprefix(str(job.folder)) for key, name in tables.items()}
    mark = checksum_of([ledger.live, ledger.names, corpus.identity, export])
    paths = (name.replace("{version}", str(ledger.live)) for name in tables.values())
    is_lost = not all(map(locations.names_in, paths))
    return mark if ledger.live and (is_lost or mark != ledger.delivered) else None


def refresh(job: Job, home: Home, ledger: Ledger, corpus: Corpus) -> None:
    """Write the live version's report, tables and index, unless they are up to date."""
    for name in job.export.tables.values():
        _record_table(name, home)
    if (mark := due(job, ledger, corpus)) is None:
        return
    withdraw_rejected_reports(home, ledger)
    model, export = load_version(home, ledger), job.export
    if export.report:
        report(model, _report_of(home, model.version), overwrite=True)
    paths = {k: name.replace("{version}", str(model.version)) for k, name in export.tables.items()}
    options = {"overwrite": True, "stamp": True, **dataclasses.asdict(job.placement)}
    if export.codes:
        with _rows_recorded(home, paths["codes"], corpus.serials):
            transform(model, corpus, paths["codes"], kind=export.kind, **options)
    if export.assignments:
        assign(model, corpus, paths["assignments"], **options)
    update_home_index(home, corpus, job.placement, export.index)
    home.change(lambda newest: setattr(newest, "delivered", mark))


def take_back(home: Home, ledger: Ledger, summarised: list[int]) -> None:
    """Remove these versions' summaries and the live one's report, and make all exports due."""
    home.change(lambda newest: setattr(newest, "delivered", None))
    locations.remove_surely(_report_of(home, ledger.live or 0))
    for version, suffix in itertools.product(summarised, (".json", ".txt")):
        locations.remove_surely(home.place("reports", version) + suffix)


def _names_of_tables(home: Home) -> list[str]:
    return list(json.loads(locations.read_file(locations.join(home.location, EXPORTED)) or "[]"))


def _from_home(home: Home, name: str) -> str:
    """A local name is recorded relative to the home, so that a job can be copied."""
    are_local = locations.is_local(name) and locations.is_local(home.location)
    return os.path.relpath(locations.locate(name), home.location) if are_local else name


def _record_table(name: str, home: Home) -> None:
    """Note the name of an exported table in the home, for `delete`, which has no job file."""
    if (name := _from_home(home, name)) not in (names := _names_of_tables(home)):
        content = json.dumps([*names, name]).encode()
        locations.replace_file(locations.join(home.location, EXPORTED), content)


def _rows_file(home: Home, name: str) -> str:
    return locations.join(home.location, "exported", f"{checksum_of(name)}.json")


@contextlib.contextmanager
def _rows_recorded(home: Home, name: str, serials: Runs) -> Iterator[None]:
    """An .npy file has no ids, so the home keeps the serials of its rows."""
    record = _rows_file(home, _from_home(home, name)) if name.lower().endswith(".npy") else None
    if record:
        locations.remove_surely(record)
    yield
    if record:
        locations.replace_file(record, json.dumps(serials).encode())


def withdraw_documents(home: Home, ids: set[str], serials: Runs) -> None:
    """Take the documents with these ids and rows out of every report and table of the job."""
    ledger = home.ledger()
    _withdraw_reports(home, ledger, ids)
    names = {
        name.replace("{version}", str(version))
        for name in _names_of_tables(home)
        for version in range(1, ledger.last + 1)
    }
    for name in sorted(names):
        is_relative = locations.is_local(name) and not os.path.isabs(name)  # noqa: PTH117
        place = locations.locate(locations.join(home.location, name) if is_relative else name)
        if not locations.names_in(place):
            continue
        try:
            if name.lower().endswith(".npy"):
                _blank_rows(place, _rows_file(home, name), serials)
            else:
                remove_codes(place, ids)
        except (DharmError, ValueError, KeyError) as error:  # Its owner may have changed it.
            log.warning(f"deleted documents could not be taken out of {place}: {error}")


def _blank_rows(place: str, record: str, serials: Runs) -> None:
    if (content := locations.read_file(record)) is None:
        raise ValueError("the home has no record of its rows")
    exported = tuple(json.loads(content))
    if rows := runs.of(np.flatnonzero(runs.contains(serials, runs.members(exported)))):
        blank_codes(place, rows, runs.size(exported))


def _withdraw_reports(home: Home, ledger: Ledger, deleted: set[str]) -> None:
    """Remove the reports that quote one of these documents, and write the live one's again."""
    for version in _reported_versions(home):
        is_stored = any(entry.version == version for entry in ledger.stored)
        if not is_stored or deleted & read_example_ids(home.model_of(ledger, version)):
            locations.remove_surely(_report_of(home, version))
            if version == ledger.live:
                report(load_version(home, ledger), _report_of(home, version), overwrite=True)


def withdraw_rejected_reports(home: Home, ledger: Ledger) -> None:
    """Keep the reports of the live version and its ancestors. Others show batches now aside."""
    parents = {entry.version: entry.parent for entry in ledger.versions}
    lineage, version = set(), ledger.live
    while version in parents:
        lineage.add(version)
        version = parents[version]
    for entry in ledger.stored:  # Those before a filed ancestor were settled in its day.
        if entry.version not in lineage and entry.version > (version or 0):
            locations.remove(_report_of(home, entry.version))


def _reported_versions(home: Home) -> list[int]:
    names = locations.names_in(locations.join(home.location, "reports"))
    return [int(name[:-5]) for name in names if re.fullmatch(r"\d+\.html", name)]


def _report_of(home: Home, version: int) -> str:
    return home.place("reports", version) + ".html"
