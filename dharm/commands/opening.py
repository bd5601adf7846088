"""Open the model that a command is given: a path, a job's home, or one in memory."""

import os
from typing import Protocol, TypeAlias

from dharm.errors import InputError
from dharm.model.trained import TopicModel
from dharm.store.locations import Location, locate
from dharm.store.model import load_model
from dharm.store.staging import kind_of


class Estimator(Protocol):
    """A fitted `dharm.Harmonium`."""

    def _fitted(self) -> TopicModel: ...


# The path or URL of a model or of a job's home, or a model in memory.
Model: TypeAlias = Location | Estimator | TopicModel


def as_model(model: Model) -> TopicModel:
    """The trained model itself, however it was given."""
    if isinstance(model, TopicModel):
        return model
    if isinstance(model, str | os.PathLike):
        return load_model(model)
    if not hasattr(model, "_fitted"):
        raise InputError(f"a model is a path, a URL or a fitted Harmonium, not {type(model)}")
    return model._fitted()


def home_of(model: Model) -> str | None:
    """Where the model is given as a job's home, that home. It stands for its corpus too."""
    if isinstance(model, str | os.PathLike) and kind_of(model) == "home":
        return locate(model)
    return None
