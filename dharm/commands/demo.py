"""Real text that needs no download: the docstrings of the libraries that dharm stands on."""

import ast
import importlib.util
import json
import logging
import warnings
from collections.abc import Iterator
from pathlib import Path

from dharm.commands.train import train_model
from dharm.model.trained import TopicModel
from dharm.store.locations import Location
from dharm.system.drafts import temporary_folder

log = logging.getLogger("dharm")

LIBRARIES = ("numpy", "scipy", "sklearn", "dask", "distributed", "zarr", "pyarrow", "fsspec")
SHORTEST = 200  # characters
TOPICS = 20


def demo_model(output: Location | None = None, *, overwrite: bool = False) -> TopicModel:
    log.info(f"reading the docstrings of {', '.join(LIBRARIES)}")
    with temporary_folder() as folder:
        path = folder / "docstrings.jsonl"
        texts = dict.fromkeys(text for library in LIBRARIES for text in _docstrings(library))
        path.write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
        return train_model(path, output, overwrite=overwrite, topics=TOPICS)


def _docstrings(library: str) -> Iterator[str]:
    """Read from the source files, so that nothing is imported or run."""
    spec = importlib.util.find_spec(library)
    for folder in (spec.submodule_search_locations or []) if spec else []:
        for path in sorted(Path(folder).rglob("*.py")):
            if "tests" not in path.relative_to(folder).parts:
                yield from (text for text in _prose_in(path) if len(text) >= SHORTEST)


def _prose_in(path: Path) -> Iterator[str]:
    try:
        with warnings.catch_warnings(action="ignore"):
            pending: list[ast.AST] = [ast.parse(path.read_bytes())]
    except (SyntaxError, ValueError):
        return
    while pending:
        node = pending.pop()
        if isinstance(node, ast.Module | ast.ClassDef):
            pending += node.body
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
            yield (ast.get_docstring(node) or "").partition(">>>")[0]
