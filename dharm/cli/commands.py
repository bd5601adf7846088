"""The commands that print a result, or do less than their public function.

Each is found by its name, and is called with the arguments that were given.
"""

from pathlib import Path
from typing import Any

import dharm
from dharm.cli import printing
from dharm.errors import InputError


def demo(**options: Any) -> None:
    from dharm.commands.demo import demo_model

    printing.topics(dharm.topics(demo_model(**options)))


def train(**options: Any) -> None:
    from dharm.commands.train import train_model  # `dharm.train` would import scikit-learn.

    train_model(**options)


def topics(as_json: bool = False, **options: Any) -> None:
    as_text = printing.groups if "groups" in options else printing.topics
    (printing.as_json if as_json else as_text)(dharm.topics(**options))


def edit(corpus: list[str], **options: Any) -> None:
    from dharm.jobs.edits import edit_model  # `dharm.edit` would import scikit-learn.
    from dharm.store.staging import kind_of

    if "output" not in options and kind_of(options["model"]) == "model":
        raise InputError("name the edited model with -o; only a job's home is edited in place")
    edit_model(corpus=corpus or None, **options)


def assign(inputs: list[str], **options: Any) -> None:
    dharm.assign(inputs=inputs or None, **options)


def profile(as_json: bool = False, **options: Any) -> None:
    from dharm.commands.opening import as_model

    model = as_model(options.pop("model"))
    profiles = dharm.profile(model, **options)
    if as_json:
        printing.as_json(profiles)
    else:
        printing.profiles(profiles, dharm.topics(model, words=4))


def search(model: str, inputs: list[str], as_json: bool = False, **options: Any) -> None:
    by_text = inputs and not options.keys() & {"like", "topic", "word"}
    query = inputs.pop() if by_text else None
    if by_text and len(inputs) > 1 and inputs[-1].isalnum() and not Path(inputs[-1]).exists():
        raise InputError(f"there is no file {inputs[-1]!r}; put a text of several words in quotes")
    hits = dharm.search(model, inputs or None, query, **options)
    (printing.as_json if as_json else printing.hits)(hits)


def evaluate(as_json: bool = False, **options: Any) -> None:
    (printing.as_json if as_json else printing.facts)(dharm.evaluate(**options))


def trends(inputs: list[str], as_json: bool = False, **options: Any) -> None:
    found = dharm.trends(inputs=inputs or None, **options)
    (printing.as_json if as_json else printing.trends)(found)


def info(store: str, as_json: bool = False) -> None:
    (printing.as_json if as_json else printing.facts)(dharm.info(store))


def completion(shell: str) -> None:
    from dharm.cli.completion import script

    print(script(shell))
