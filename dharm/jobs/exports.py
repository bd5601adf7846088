"""What a job writes besides its versions: the report, exported tables and the index.

All of it can be made again from the home, so a run makes whatever is missing or out of date.
"""

import dataclasses

from dharm.analysis.search.indexing import update_home_index
from dharm.commands.assign import assign
from dharm.commands.transform import transform
from dharm.corpus.repeats import with_earlier_texts
from dharm.jobs import reports, tables
from dharm.jobs.file import Job
from dharm.store import locations
from dharm.store.arrays import checksum_of
from dharm.store.corpus import Corpus
from dharm.store.home import Home, Ledger
from dharm.store.model import load_version
from dharm.store.runs import Runs


def due(job: Job, ledger: Ledger, corpus: Corpus) -> str | None:
    """A checksum of what the exports must be made from, or None if they are up to date."""
    export, names = dataclasses.asdict(job.export), job.export.tables
    del export["metrics"], export["assignments"]  # Earlier releases' checksums lack these keys.
    export |= {key: name.removeprefix(str(job.folder)) for key, name in names.items()}
    mark = checksum_of([ledger.live, ledger.names, corpus.identity, export])
    paths = (name.replace("{version}", str(ledger.live)) for name in names.values())
    is_lost = not all(map(locations.names_in, paths))
    return mark if ledger.live and (is_lost or mark != ledger.delivered) else None


def refresh(job: Job, home: Home, ledger: Ledger, corpus: Corpus) -> None:
    """Write the live version's report, tables and index, unless they are up to date."""
    if (mark := due(job, ledger, corpus)) is None:
        return
    reports.withdraw_rejected_reports(home, ledger)
    model, export = load_version(home, ledger), job.export
    if export.report:
        reports.write_report(home, model)
    paths = {k: name.replace("{version}", str(model.version)) for k, name in export.tables.items()}
    options = {"overwrite": True, "stamp": True, **dataclasses.asdict(job.placement)}
    if export.codes:
        with tables.rows_recorded(home, paths["codes"], corpus.serials):
            transform(model, corpus, paths["codes"], kind=export.kind, **options)
    if export.assignments:
        assign(model, corpus, paths["assignments"], **options)
    update_home_index(home, corpus, job.placement, export.index)
    home.mark_exports(mark)


def take_back(home: Home, ledger: Ledger, summarised: list[int]) -> None:
    """Remove these versions' summaries and the live one's report, and make all exports due."""
    home.mark_exports(None)
    locations.remove_surely(reports.report_of(home, ledger.live or 0))
    reports.remove_summaries(home, summarised)


def withdraw_documents(home: Home, corpus: Corpus, ids: set[str], serials: Runs) -> None:
    """Take hidden documents, with these ids and serials, out of the job's reports and tables."""
    ledger = home.ledger()
    reports.withdraw_quoting_reports(home, ledger, ids)
    tables.withdraw_rows(home, ledger, ids, with_earlier_texts(corpus, serials))
