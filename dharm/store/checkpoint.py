"""Checkpoints of a run, in a folder beside its model. Each is a store named by its step."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from dharm.errors import InputError
from dharm.store import locations
from dharm.store.arrays import read_arrays, write_arrays
from dharm.store.locations import Location, is_local, join, locate
from dharm.store.staging import kind_of, open_store, staged
from dharm.system import permissions

_GROUP = "state"
_OURS = re.compile(r"\d{9}|\.\d{9}\.partial-.*")  # A checkpoint, or one being written.


@dataclass(frozen=True)
class Checkpoint:
    step: int
    arrays: dict[str, NDArray[Any]]
    facts: dict[str, Any]


class Checkpoints:
    """The newest whole one counts. An older one is removed only when a newer one is whole."""

    def __init__(self, model: Location) -> None:
        self._model = locate(model)
        self.location = f"{self._model}.checkpoint"
        if foreign := [name for name in self._names() if not _OURS.fullmatch(name)]:
            raise InputError(
                f"{self.location} is where checkpoints go, but it holds {foreign[0]}; "
                "move it, or choose another output"
            )

    def _names(self) -> list[str]:
        return locations.names_in(self.location)

    def newest_step(self) -> int | None:
        # A draft counts for its step, since a kill may have caught it as it replaced its twin.
        steps = sorted({int(name.lstrip(".")[:9]) for name in self._names()}, reverse=True)
        return next((step for step in steps if kind_of(self._place(step))), None)

    def load(self, step: int, names: Iterable[str] | None = None) -> Checkpoint:
        """With the named arrays, or all."""
        content = open_store(self._place(step), "checkpoint")
        remedy = "pass --overwrite in place of --resume to start afresh"
        return Checkpoint(step, *read_arrays(join(content, _GROUP), names, remedy=remedy))

    def save(self, checkpoint: Checkpoint) -> None:
        place = self._place(checkpoint.step)
        if is_local(self.location) and Path(self._model).exists():
            with locations.storage_errors(self.location, "write"):
                Path(self.location).mkdir(exist_ok=True)
                permissions.shield(Path(self.location), Path(self._model))
        with staged(place, "checkpoint", overwrite=True) as content:
            write_arrays(join(content, _GROUP), checkpoint.arrays, checkpoint.facts)
        for name in self._names():
            if join(self.location, name) != place:
                self._remove(name)

    def clear(self) -> None:
        for name in self._names():
            self._remove(name)
        locations.remove(self.location)

    def _remove(self, name: str) -> None:
        """The root group goes first, so that what a kill leaves behind is not taken for whole."""
        locations.remove(join(self.location, name, "zarr.json"))
        locations.remove(join(self.location, name))

    def _place(self, step: int) -> str:
        return join(self.location, f"{step:09d}")
