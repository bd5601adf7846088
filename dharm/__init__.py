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
    from dharm.estimator import Harmonium
    from dharm.jobs.curation import accept, batches, delete, drop
    from dharm.jobs.round import run
    from dharm.jobs.versions import compare, promote, prune, rollback, versions
    from dharm.workflows.as_array import as_array
    from dharm.workflows.describe import info, profile, topics
    from dharm.workflows.evaluate import evaluate
    from dharm.workflows.export import export
    from dharm.workflows.ingest import ingest
    from dharm.workflows.naming import name
    from dharm.workflows.predict import predict
    from dharm.workflows.report import report
    from dharm.workflows.search import Searcher, search
    from dharm.workflows.transform import transform

_HOMES = {
    "Harmonium": "estimator",
    "Searcher": "workflows.search",
    "accept": "jobs.curation",
    "as_array": "workflows.as_array",
    "batches": "jobs.curation",
    "compare": "jobs.versions",
    "delete": "jobs.curation",
    "demo": "api",
    "drop": "jobs.curation",
    "evaluate": "workflows.evaluate",
    "export": "workflows.export",
    "info": "workflows.describe",
    "ingest": "workflows.ingest",
    "load": "api",
    "name": "workflows.naming",
    "predict": "workflows.predict",
    "profile": "workflows.describe",
    "promote": "jobs.versions",
    "prune": "jobs.versions",
    "report": "workflows.report",
    "rollback": "jobs.versions",
    "run": "jobs.round",
    "search": "workflows.search",
    "topics": "workflows.describe",
    "train": "api",
    "transform": "workflows.transform",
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
