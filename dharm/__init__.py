"""Harmonium topic models for large corpora.

The names in `__all__` are the public interface. The modules behind them may change. Each is
imported on first use, so that the command line starts quickly.
"""

import importlib
from typing import TYPE_CHECKING, Any

from dharm.errors import DharmError, DivergenceError, InputError
from dharm.version import __version__

if TYPE_CHECKING:
    from dharm.api import demo, edit, load, train
    from dharm.commands.as_array import as_array
    from dharm.commands.assign import assign
    from dharm.commands.evaluate import evaluate
    from dharm.commands.export import export
    from dharm.commands.info import info
    from dharm.commands.ingest import ingest
    from dharm.commands.name import name
    from dharm.commands.predict import predict
    from dharm.commands.profile import profile
    from dharm.commands.report import report
    from dharm.commands.search import Searcher, search
    from dharm.commands.topics import topics
    from dharm.commands.transform import transform
    from dharm.commands.trends import trends
    from dharm.estimator import Harmonium
    from dharm.jobs.curation import accept, batches, delete, drop
    from dharm.jobs.round import run
    from dharm.jobs.upkeep import compact
    from dharm.jobs.versions import compare, pin, promote, prune, rollback, unpin, versions

__all__ = [
    "DharmError",
    "DivergenceError",
    "Harmonium",
    "InputError",
    "Searcher",
    "__version__",
    "accept",
    "as_array",
    "assign",
    "batches",
    "compact",
    "compare",
    "delete",
    "demo",
    "drop",
    "edit",
    "evaluate",
    "export",
    "info",
    "ingest",
    "load",
    "name",
    "pin",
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
    "trends",
    "unpin",
    "versions",
]


# Each other public function is in the module of its name in `dharm.commands`.
_MODULES = {
    "api": ("demo", "edit", "load", "train"),
    "commands.search": ("Searcher",),
    "estimator": ("Harmonium",),
    "jobs.curation": ("accept", "batches", "delete", "drop"),
    "jobs.round": ("run",),
    "jobs.upkeep": ("compact",),
    "jobs.versions": ("compare", "pin", "promote", "prune", "rollback", "unpin", "versions"),
}

if not TYPE_CHECKING:  # A type checker would take any name to exist.
    # Python binds a package's name here when it first loads it, and `report` is the function's.
    importlib.import_module("dharm.report")
    globals().pop("report", None)

    def __getattr__(name: str) -> Any:
        if name not in __all__:
            raise AttributeError(f"module 'dharm' has no attribute {name!r}")
        module = next((m for m, names in _MODULES.items() if name in names), f"commands.{name}")
        return getattr(importlib.import_module(f"dharm.{module}"), name)


def __dir__() -> list[str]:
    return __all__
