"""Harmonium topic models for large corpora.

The names in `__all__` are the public interface. The modules behind them may change. Each is
imported on first use, so that the command line starts quickly.
"""

import importlib
from typing import TYPE_CHECKING, Any

from dharm.errors import DharmError, DivergenceError, InputError
from dharm.version import __version__

if TYPE_CHECKING:
    from dharm.api import demo, load, train
    from dharm.commands.as_array import as_array
    from dharm.commands.describe import info, profile, topics
    from dharm.commands.evaluate import evaluate
    from dharm.commands.export import export
    from dharm.commands.ingest import ingest
    from dharm.commands.name import name
    from dharm.commands.predict import predict
    from dharm.commands.report import report
    from dharm.commands.search import Searcher, search
    from dharm.commands.transform import transform
    from dharm.estimator import Harmonium
    from dharm.jobs.curation import accept, batches, delete, drop
    from dharm.jobs.round import run
    from dharm.jobs.versions import compare, promote, prune, rollback, versions
else:
    # Python binds a package's name here when it first loads it, and `report` is the function's.
    importlib.import_module("dharm.report")
    del globals()["report"]

_HOMES = {
    "Harmonium": "estimator",
    "Searcher": "commands.search",
    "accept": "jobs.curation",
    "as_array": "commands.as_array",
    "batches": "jobs.curation",
    "compare": "jobs.versions",
    "delete": "jobs.curation",
    "demo": "api",
    "drop": "jobs.curation",
    "evaluate": "commands.evaluate",
    "export": "commands.export",
    "info": "commands.describe",
    "ingest": "commands.ingest",
    "load": "api",
    "name": "commands.name",
    "predict": "commands.predict",
    "profile": "commands.describe",
    "promote": "jobs.versions",
    "prune": "jobs.versions",
    "report": "commands.report",
    "rollback": "jobs.versions",
    "run": "jobs.round",
    "search": "commands.search",
    "topics": "commands.describe",
    "train": "api",
    "transform": "commands.transform",
    "versions": "jobs.versions",
}

__all__ = [
    "DharmError",
    "DivergenceError",
    "Harmonium",
    "InputError",
    "Searcher",
    "__version__",
    "accept",
    "as_array",
    "batches",
    "compare",
    "delete",
    "demo",
    "drop",
    "evaluate",
    "export",
    "info",
    "ingest",
    "load",
    "name",
    "predict",
    "profile",
    "promote",
    "prune",
    "report",
    "rollback",
    "run",
    "search",
    "topics",
    "train",
    "transform",
    "versions",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'dharm' has no attribute {name!r}")
    return getattr(importlib.import_module(f"dharm.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
