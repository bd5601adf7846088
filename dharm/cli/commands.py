"""Call a command's public function with the parsed arguments, and print what it returns."""

import pkgutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import dharm
from dharm.cli import jobs, printing
from dharm.errors import InputError
from dharm.system.bars import clock

Arguments = dict[str, Any]

# Their public functions return a `Harmonium`, and scikit-learn takes a second to import.
_WITHOUT_ESTIMATOR = {
    "demo": "dharm.commands.demo:demo_model",
    "edit": "dharm.jobs.edits:edit_model",
    "train": "dharm.commands.train:train_model",
}
_PRINTERS: dict[str, Callable[[Any], None]] = {
    "batches": jobs.batches,
    "compare": jobs.changes,
    "demo": lambda model: printing.topics(dharm.topics(model)),
    "evaluate": printing.facts,
    "info": printing.facts,
    "run": jobs.outcome,
    "search": printing.hits,
    "topics": printing.topics,
    "trends": printing.trends,
    "versions": jobs.versions,
}


def function_of(command: str) -> Callable[..., Any]:
    """The function that does a command's work. It is imported now, with the libraries it needs."""
    return pkgutil.resolve_name(_WITHOUT_ESTIMATOR.get(command, f"dharm:{command}"))


def run(command: str, arguments: Arguments) -> int:
    """Returns the exit status."""
    as_json, show = arguments.pop("as_json", False), _PRINTERS.get(command)
    arguments = {name: value for name, value in arguments.items() if value != []}
    match command:
        case "delete":
            arguments["ids"] = [*arguments.get("ids", ()), *_ids_in(arguments.pop("listed", None))]
        case "edit" if "output" not in arguments:
            _require_home(arguments["model"])
        case "profile":
            arguments["model"], show = _profile_printer(arguments["model"])
        case "search" if "inputs" in arguments and not arguments.keys() & {"like", "topic", "word"}:
            arguments |= _inputs_and_query(*arguments["inputs"])
        case "topics" if "groups" in arguments:
            show = printing.groups
    with clock():
        result = function_of(command)(**arguments)
    if show:
        (printing.as_json if as_json else show)(result)
    return jobs.exit_status(result) if command == "run" else 0


def _ids_in(path: str | None) -> list[str]:
    from dharm.readers.files import InputFile

    return [id for line in InputFile(path).lines() if (id := line.strip())] if path else []


def _require_home(model: str) -> None:
    from dharm.store.staging import kind_of

    if kind_of(model) == "model":
        raise InputError("name the edited model with -o; only a job's home is edited in place")


def _profile_printer(location: str) -> tuple[Any, Callable[[Any], None]]:
    """The model, loaded once, and a printer that names its topics."""
    from dharm.commands.opening import as_model

    model = as_model(location)
    return model, lambda profiles: printing.profiles(profiles, dharm.topics(model, words=4))


def _inputs_and_query(*words: str) -> Arguments:
    """The last positional argument of `search` is the text to search for."""
    *inputs, query = words
    if len(inputs) > 1 and inputs[-1].isalnum() and not Path(inputs[-1]).exists():
        raise InputError(f"there is no file {inputs[-1]!r}; put a text of several words in quotes")
    return {"inputs": inputs or None, "query": query}
