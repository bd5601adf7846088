"""What a job writes besides its versions: summaries, the report, exported codes and the index.

All of it can be made again from the home, so a run makes whatever is missing or out of date.
"""

import dataclasses
import json
import re

from dharm.analysis.coding import SECONDS_PER_DOCUMENT
from dharm.analysis.search.indexing import write_index
from dharm.commands.report import report
from dharm.commands.transform import transform
from dharm.facts import Facts
from dharm.jobs.file import Job
from dharm.jobs.summary import version_lines
from dharm.model.trained import TopicModel
from dharm.parallel.cluster import connect
from dharm.store import locations
from dharm.store.arrays import checksum_of
from dharm.store.corpus import Corpus
from dharm.store.home import Home, Ledger, Version, version_name
from dharm.store.model import load_version, read_example_ids, read_record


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
    if (mark := due(job, ledger, corpus)) is None:
        return
    if not (ledger.delivered or "").endswith(_deletions(corpus)):
        withdraw_quotations(home, corpus.deleted_ids())  # `delete` may have been killed.
    withdraw_later_reports(home, ledger)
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


def withdraw_quotations(home: Home, deleted: set[str]) -> None:
    """Remove the reports that quote one of these documents, and write the live one's again."""
    ledger = home.ledger()
    for version in _reported_versions(home):
        is_stored = ledger.entry(version).stored
        if not is_stored or deleted & read_example_ids(home.model_of(ledger, version)):
            locations.remove(_report_of(home, version))
            if version == ledger.live:
                report(load_version(home, ledger), _report_of(home, version), overwrite=True)


def withdraw_later_reports(home: Home, ledger: Ledger) -> None:
    """They show batches that have been set aside."""
    for version in _reported_versions(home):
        if version > (ledger.live or 0):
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
