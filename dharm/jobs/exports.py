"""What a job writes besides its versions: summaries, the report, exported codes and the index.

All of it can be made again from the home, so a run makes whatever is missing or out of date.
"""

import dataclasses
import json
import logging
import os
import re

from dharm.analysis.coding import SECONDS_PER_DOCUMENT
from dharm.analysis.search.indexing import write_index
from dharm.commands.report import report
from dharm.commands.transform import transform
from dharm.corpus.deletion import absent_ids
from dharm.errors import DharmError
from dharm.facts import Facts
from dharm.jobs.file import Job
from dharm.jobs.summary import version_lines
from dharm.model.trained import TopicModel
from dharm.parallel.cluster import connect
from dharm.store import locations
from dharm.store.arrays import checksum_of
from dharm.store.codes import remove_codes
from dharm.store.corpus import Corpus
from dharm.store.home import Home, Ledger, Version, version_name
from dharm.store.model import load_version, read_example_ids, read_record

log = logging.getLogger("dharm")

EXPORTED = "exported.json"  # In the home: every name that the job has given its codes.


def changes_of(home: Home, entry: Version) -> Facts | None:
    """How a version's topics differ from its parent's, if that is on record."""
    place = home.place("versions", entry.version)
    return read_record(place).get("changes") if entry.stored else None


def write_summaries(home: Home, ledger: Ledger) -> list[int]:
    """Write the summary of each version that has none, and return those versions."""
    present = set(locations.names_in(locations.join(home.location, "reports")))
    missing = [
        entry for entry in ledger.versions if f"{version_name(entry.version)}.json" not in present
    ]
    for entry in missing:
        place, changes = home.place("reports", entry.version), changes_of(home, entry)
        text = "".join(f"{line}\n" for line in version_lines(entry.to_json(), changes))
        locations.replace_file(f"{place}.txt", text.encode())
        facts = json.dumps({**entry.to_json(), "changes": changes}, indent=2)
        locations.replace_file(f"{place}.json", facts.encode())
    return [entry.version for entry in missing]


def due(job: Job, ledger: Ledger, corpus: Corpus) -> str | None:
    """A checksum of what the exports must be made from, or None if they are up to date."""
    codes = job.export.codes and job.export.codes.removeprefix(str(job.folder))
    export = dataclasses.asdict(job.export) | {"codes": codes}
    mark = checksum_of([ledger.live, ledger.names, corpus.identity, export]) + _deletions(corpus)
    path = (job.export.codes or "").replace("{version}", str(ledger.live))
    is_lost = path and not locations.names_in(path)
    return mark if ledger.live and (is_lost or mark != ledger.delivered) else None


def _deletions(corpus: Corpus) -> str:
    """The end of that checksum, which changes with every deletion."""
    count = sum(len(shard.deleted) for shard in corpus.stored)
    return f"-{count}" if count else ""


def refresh(job: Job, home: Home, ledger: Ledger, corpus: Corpus) -> None:
    """Write the live version's report, codes and index, unless they are up to date."""
    _record_name_of_codes(job, home)
    if (mark := due(job, ledger, corpus)) is None:
        return
    if not (ledger.delivered or "").endswith(_deletions(corpus)):
        withdraw_documents(home, absent_ids(corpus))  # `delete` may have been killed.
    withdraw_rejected_reports(home, ledger)
    model, export = load_version(home, ledger), job.export
    if export.report:
        report(model, _report_of(home, model.version), overwrite=True)
    if export.codes:
        output = export.codes.replace("{version}", str(model.version))
        options = {"kind": export.kind, "stamp": True, **dataclasses.asdict(job.placement)}
        transform(model, corpus, output, overwrite=True, **options)
    if export.index:
        _index(job, home, model, corpus)
    home.change(lambda newest: setattr(newest, "delivered", mark))


def _names_of_codes(home: Home) -> list[str]:
    return list(json.loads(locations.read_file(locations.join(home.location, EXPORTED)) or "[]"))


def _record_name_of_codes(job: Job, home: Home) -> None:
    """Note the name of the exported codes in the home, for `delete`, which has no job file.

    A local name is kept relative to the home, so that a job can be copied.
    """
    if (name := job.export.codes) is None:
        return
    if locations.is_local(name) and locations.is_local(home.location):
        name = os.path.relpath(locations.locate(name), home.location)
    if name not in (names := _names_of_codes(home)):
        content = json.dumps([*names, name]).encode()
        locations.replace_file(locations.join(home.location, EXPORTED), content)


def withdraw_documents(home: Home, deleted: set[str]) -> None:
    """Take deleted documents out of every report and every file of codes that the job wrote."""
    ledger = home.ledger()
    _withdraw_reports(home, ledger, deleted)
    paths = {
        name.replace("{version}", str(entry.version))
        for name in _names_of_codes(home)
        for entry in ledger.versions
        if not name.lower().endswith(".npy")  # It has no ids.
    }
    for path in sorted(paths):
        is_relative = locations.is_local(path) and not os.path.isabs(path)  # noqa: PTH117
        place = locations.locate(locations.join(home.location, path) if is_relative else path)
        try:
            if locations.names_in(place):
                remove_codes(place, deleted)
        except (DharmError, ValueError, KeyError) as error:  # Its owner may have changed it.
            log.warning(f"deleted documents could not be taken out of {place}: {error}")


def _withdraw_reports(home: Home, ledger: Ledger, deleted: set[str]) -> None:
    """Remove the reports that quote one of these documents, and write the live one's again."""
    for version in _reported_versions(home):
        is_stored = ledger.entry(version).stored
        if not is_stored or deleted & read_example_ids(home.model_of(ledger, version)):
            locations.remove(_report_of(home, version))
            if version == ledger.live:
                report(load_version(home, ledger), _report_of(home, version), overwrite=True)


def withdraw_rejected_reports(home: Home, ledger: Ledger) -> None:
    """Keep the reports of the live version and its ancestors. Others show batches now aside."""
    lineage, version = set(), ledger.live
    while version:
        lineage.add(version)
        version = ledger.entry(version).parent
    for version in set(_reported_versions(home)) - lineage:
        locations.remove(_report_of(home, version))


def _reported_versions(home: Home) -> list[int]:
    names = locations.names_in(locations.join(home.location, "reports"))
    return [int(name[:-5]) for name in names if re.fullmatch(r"\d+\.html", name)]


def _report_of(home: Home, version: int) -> str:
    return home.place("reports", version) + ".html"


def _index(job: Job, home: Home, model: TopicModel, corpus: Corpus) -> None:
    place = home.place("indexes", model.version)
    with connect(job.placement, SECONDS_PER_DOCUMENT * corpus.documents) as cluster:
        write_index(model, corpus, place, cluster)
    folder, own = place.rsplit("/", 1)
    for name in locations.names_in(folder):
        if name != own and name.isdigit() and int(name) != home.ledger().live:
            locations.remove(locations.join(folder, name))
