"""Read and check a job file. Its paths are relative to the file."""

import contextlib
import dataclasses
import glob
import os
import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dharm import tuning
from dharm.commands.settings import RunSettings
from dharm.errors import InputError
from dharm.jobs.settings import ExportSettings, RetrainSettings
from dharm.options import Settings, build, flag, suggest, value_type
from dharm.parallel.placement import Placement
from dharm.readers.access import is_url, reading
from dharm.readers.settings import IngestSettings
from dharm.store.locations import Location
from dharm.training.settings import TrainSettings

_TABLES: dict[str, tuple[type[Settings], ...]] = {
    "ingest": (IngestSettings, Placement),
    "train": (TrainSettings, RunSettings, Placement),
    "retrain": (RetrainSettings,),
    "export": (ExportSettings,),
}
_ALWAYS_PATHS = ("vocab", "log", "codes", "assignments", "metrics")
_MAYBE_PATHS = ("stop_words", "scheduler")  # Paths where there is such a file.


@dataclass(frozen=True)
class Job:
    """The checked settings of a job file, with every path made absolute."""

    path: str
    inputs: tuple[str, ...]
    home: str
    ingest: IngestSettings
    ingest_placement: Placement
    train: TrainSettings
    run: RunSettings
    placement: Placement
    retrain: RetrainSettings
    export: ExportSettings

    @property
    def folder(self) -> Path:
        return Path(self.path).parent


def read_job(path: Location, placement: Placement) -> Job:
    """Read a job file. Workers or a scheduler in `placement` take the place of the file's."""
    name = os.fspath(path)
    with reading(name):
        content = Path(name).expanduser().read_bytes()
    try:
        return _job(_parse(content), Path(name).expanduser().absolute(), placement)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


def _parse(content: bytes) -> dict[str, Any]:
    try:
        return tomllib.loads(content.decode("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise InputError(f"this is not TOML in UTF-8: {error}") from None


def _job(keys: dict[str, Any], path: Path, placement: Placement) -> Job:
    folder = path.parent
    for key in sorted(keys.keys() - {"inputs", "home", *_TABLES}):
        raise _unknown(key, None, ["inputs", "home", *_TABLES])
    inputs, home = keys.get("inputs"), keys.get("home")
    inputs = inputs if isinstance(inputs, list) else [inputs]
    if not inputs or not all(name and isinstance(name, str) for name in inputs):
        raise InputError('`inputs` must name files, as in inputs = "incoming/*.jsonl"')
    if not (home and isinstance(home, str)):
        raise InputError('`home` must say where the job keeps its work, as in home = "news"')
    ingest, ingest_placement = _table(keys, "ingest", folder)
    train, run, train_placement = _table(keys, "train", folder)
    if train.holdout == 0:
        raise InputError("[train] holdout must be above 0, or no candidate could be judged")
    return Job(
        str(path),
        tuple(_pattern(name, folder) for name in inputs),
        _path(home, folder),
        ingest,
        _first_given(placement, ingest_placement, train_placement),
        train.with_defaults({"holdout": tuning.gate.holdout}),
        run,
        _first_given(placement, train_placement),
        *_table(keys, "retrain", folder),
        *_table(keys, "export", folder),
    )


def _first_given(*placements: Placement) -> Placement:
    return next((one for one in placements if one != Placement()), Placement())


def _fields(table: str) -> dict[str, dataclasses.Field[Any]]:
    return {field.name: field for cls in _TABLES[table] for field in dataclasses.fields(cls)}


def _table(keys: dict[str, Any], table: str, folder: Path) -> tuple[Any, ...]:
    given, fields = keys.get(table, {}), _fields(table)
    if not isinstance(given, dict):
        raise InputError(f"{table} must be a table: write [{table}] on a line of its own")
    options = {}
    for written, value in given.items():
        if (key := written.replace("-", "_")) not in fields:
            raise _unknown(written, table, list(fields))
        value = _as_text(value) if value_type(fields[key])[0] is str else value
        is_path = isinstance(value, str) and (
            key in _ALWAYS_PATHS
            or (key == "embed" and (folder / value).is_dir())
            or (key in _MAYBE_PATHS and (folder / value).is_file())
        )
        options[key] = _path(value, folder) if is_path else value
    with flags_as_keys(table):
        return build(options, *_TABLES[table])


@contextlib.contextmanager
def flags_as_keys(table: str) -> Iterator[None]:
    """Make errors name the keys of this table of the job file, in place of command-line flags."""
    try:
        yield
    except InputError as error:
        keys = {flag(key): f"[{table}] {key}" for key in _fields(table)}
        error.args = (re.sub(r"(?<![\w/])--[a-z-]+", lambda m: keys.get(m[0], m[0]), str(error)),)
        raise


def _as_text(value: Any) -> Any:
    """Numbers as text, which options such as columns, periods and windows expect."""
    if isinstance(value, list):
        return [_as_text(one) for one in value]
    return str(value) if type(value) in (int, float) else value


def _unknown(key: str, table: str | None, known: list[str]) -> InputError:
    where = f" in [{table}]" if table else ""
    homes = [f"under [{other}]" for other in _TABLES if key.replace("-", "_") in _fields(other)]
    homes += ["above the first table"] if key in ("inputs", "home") else []
    hint = f"it belongs {homes[0]}" if homes else suggest(key, known)
    return InputError(f"unknown key {key!r}{where}; {hint}")


def _path(name: str, folder: Path) -> str:
    return name if is_url(name) else str(folder / Path(name).expanduser())


def _pattern(name: str, folder: Path) -> str:
    """An absolute pattern, in which brackets in the name of the job's folder are escaped."""
    return _path(name, Path(glob.escape(str(folder))) if glob.has_magic(name) else folder)
