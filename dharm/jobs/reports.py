"""A home's folder `reports`: each version's summary, and the HTML report of a live one."""

import contextlib
import itertools
import json
import re
from collections.abc import Callable, Iterator

from dharm.commands.report import report
from dharm.facts import Facts
from dharm.jobs.summary import version_lines
from dharm.model.trained import TopicModel
from dharm.parallel.threads import single_threaded
from dharm.store import locations
from dharm.store.home import Home, Ledger, Version
from dharm.store.model import load_version, read_example_ids, read_record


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


def remove_summaries(home: Home, versions: list[int]) -> None:
    for version, suffix in itertools.product(versions, (".json", ".txt")):
        locations.remove_surely(home.place("reports", version) + suffix)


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


def report_of(home: Home, version: int) -> str:
    return home.place("reports", version) + ".html"


def write_report(home: Home, model: TopicModel) -> None:
    with single_threaded():  # Its products are small, so further threads would only spin.
        report(model, report_of(home, model.version), overwrite=True)


@contextlib.contextmanager
def report_withdrawn(home: Home, ledger: Ledger, version: int) -> Iterator[None]:
    """Remove a version's report while the version is changed. The live one gets a new report."""
    is_wanted = version == ledger.live and locations.names_in(report_of(home, version))
    locations.remove_surely(report_of(home, version))
    if version == ledger.live:
        home.mark_exports(None)
    yield
    if is_wanted:
        write_report(home, load_version(home, ledger))


def withdraw_quoting_reports(home: Home, ledger: Ledger, ids: set[str]) -> None:
    """Remove the reports that quote one of these documents, and write the live one's again."""
    names = locations.names_in(locations.join(home.location, "reports"))
    for version in (int(name[:-5]) for name in names if re.fullmatch(r"\d+\.html", name)):
        is_stored = any(entry.version == version for entry in ledger.stored)
        if not is_stored or ids & read_example_ids(home.model_of(ledger, version)):
            locations.remove_surely(report_of(home, version))
            if version == ledger.live:
                write_report(home, load_version(home, ledger))


def withdraw_rejected_reports(home: Home, ledger: Ledger) -> None:
    """Keep the reports of the live version and its ancestors. Others show batches now aside."""
    parents = {entry.version: entry.parent for entry in ledger.versions}
    lineage, version = set(), ledger.live
    while version in parents:
        lineage.add(version)
        version = parents[version]
    for entry in ledger.stored:  # Those before a filed ancestor were settled in its day.
        if entry.version not in lineage and entry.version > (version or 0):
            locations.remove(report_of(home, entry.version))
