"""Give a topic a name of the user's own."""

from __future__ import annotations

import numbers
import os

from dharm.errors import InputError
from dharm.options import public
from dharm.store.locations import Location
from dharm.store.model import load_model, store_name
from dharm.training.warm.lineage import best_words

LONGEST_NAME = 200


@public()
def name(model: Location, topic: int, name: str) -> None:
    """Give `name` to the topic with the id `topic`. An empty name takes the old one away.

    `model` is the path or URL of a stored model or of a job's home.
    """
    if not isinstance(model, str | os.PathLike):
        raise InputError("a name is kept in a stored model; save the model, and give its path")
    trained, name = load_model(model), " ".join(str(name).split())
    ids = trained.ids
    if not isinstance(topic, numbers.Integral) or topic not in ids:
        gaps = ", but for merged and hidden ones" if ids[-1] >= len(ids) else ""
        raise InputError(f"there is no topic {topic!r}; the ids go from 0 to {ids[-1]}{gaps}")
    if len(name) > LONGEST_NAME:
        raise InputError(f"a topic's name may have {LONGEST_NAME} characters, not {len(name):,}")
    if name.isdigit():
        raise InputError(f"the name {name!r} would be taken for an id; add a word")
    for other, taken in trained.names.items():
        if other != topic and taken.casefold() == name.casefold():
            raise InputError(f"topic {other} is called {taken!r} already; choose another name")
    store_name(model, trained.topic_key(int(topic)), name, best_words(trained)[topic])
