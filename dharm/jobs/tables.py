"""Keep track of the tables that a job exports, so that deleted documents can leave them."""

import contextlib
import json
import logging
import os
from collections.abc import Iterator

import numpy as np

from dharm.errors import DharmError
from dharm.store import locations, runs
from dharm.store.arrays import checksum_of
from dharm.store.codes import blank_codes, remove_codes
from dharm.store.home import Home, Ledger
from dharm.store.runs import Runs

log = logging.getLogger("dharm")

EXPORTED = "exported.json"  # In the home: every name that the job has given its tables.


def _names_of_tables(home: Home) -> list[str]:
    return list(json.loads(locations.read_file(locations.join(home.location, EXPORTED)) or "[]"))


def _from_home(home: Home, name: str) -> str:
    """A local name is recorded relative to the home, so that a job can be copied."""
    are_local = locations.is_local(name) and locations.is_local(home.location)
    return os.path.relpath(locations.locate(name), home.location) if are_local else name


def record_table(name: str, home: Home) -> None:
    """Note the name of an exported table in the home, for `delete`, which has no job file."""
    if (name := _from_home(home, name)) not in (names := _names_of_tables(home)):
        content = json.dumps([*names, name]).encode()
        locations.replace_file(locations.join(home.location, EXPORTED), content)


def _rows_file(home: Home, name: str) -> str:
    return locations.join(home.location, "exported", f"{checksum_of(name)}.json")


@contextlib.contextmanager
def rows_recorded(home: Home, name: str, serials: Runs) -> Iterator[None]:
    """An .npy file has no ids, so the home keeps the serials of its rows."""
    record = _rows_file(home, _from_home(home, name)) if name.lower().endswith(".npy") else None
    if record:
        locations.remove_surely(record)
    yield
    if record:
        locations.replace_file(record, json.dumps(serials).encode())


def withdraw_rows(home: Home, ledger: Ledger, ids: set[str], serials: Runs) -> None:
    """Take the documents with these ids and serials out of every table that the job wrote."""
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
