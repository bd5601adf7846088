"""One function for each command: call its workflow, and print. Each imports only what it needs."""

from pathlib import Path
from typing import Any

from dharm.cli import printing
from dharm.errors import InputError


def demo(**options: Any) -> None:
    from dharm.workflows.demo import demo
    from dharm.workflows.describe import topics

    printing.topics(topics(demo(**options)))


def ingest(**options: Any) -> None:
    from dharm.workflows.ingest import ingest

    ingest(**options)


def train(**options: Any) -> None:
    from dharm.workflows.train import train

    train(**options)


def topics(as_json: bool = False, **options: Any) -> None:
    from dharm.workflows.describe import topics

    (printing.as_json if as_json else printing.topics)(topics(**options))


def profile(as_json: bool = False, **options: Any) -> None:
    from dharm.workflows.describe import profile, topics
    from dharm.workflows.models import as_model

    model = as_model(options.pop("model"))
    profiles = profile(model, **options)
    if as_json:
        printing.as_json(profiles)
    else:
        printing.profiles(profiles, topics(model, words=4))


def transform(**options: Any) -> None:
    from dharm.workflows.transform import transform

    transform(**options)


def predict(**options: Any) -> None:
    from dharm.workflows.predict import predict

    predict(**options)


def search(model: str, inputs: list[str], as_json: bool = False, **options: Any) -> None:
    from dharm.workflows.search import search

    by_text = inputs and not options.keys() & {"like", "topic", "word"}
    query = inputs.pop() if by_text else None
    if by_text and len(inputs) > 1 and inputs[-1].isalnum() and not Path(inputs[-1]).exists():
        raise InputError(f"there is no file {inputs[-1]!r}; put a text of several words in quotes")
    hits = search(model, inputs or None, query, **options)
    (printing.as_json if as_json else printing.hits)(hits)


def evaluate(as_json: bool = False, **options: Any) -> None:
    from dharm.workflows.evaluate import evaluate

    (printing.as_json if as_json else printing.facts)(evaluate(**options))


def report(**options: Any) -> None:
    from dharm.workflows.report import report

    report(**options)


def export(**options: Any) -> None:
    from dharm.workflows.export import export

    export(**options)


def name(**options: Any) -> None:
    from dharm.workflows.naming import name

    name(**options)


def info(store: str, as_json: bool = False) -> None:
    from dharm.workflows.describe import info

    (printing.as_json if as_json else printing.facts)(info(store))


def completion(shell: str) -> None:
    from dharm.cli.completion import script

    print(script(shell))
