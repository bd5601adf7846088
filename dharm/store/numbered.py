"""State that changes, as a folder of numbered JSON files of which the highest counts.

A file is only ever created, whole, and not replaced while it counts. So a reader sees a whole
state, and of two writers that start from the same one exactly one succeeds, on an object store too.
"""

import contextlib
import json
import re
from collections.abc import Callable, Container
from typing import Any

from dharm.errors import InputError
from dharm.store import locations
from dharm.store.arrays import checksum_of
from dharm.store.exclusive import create_json

# A slow writer must find its number taken, so the newest files are never removed.
KEPT = 100


def numbers_in(folder: str) -> list[int]:
    names = locations.names_in(folder)
    return sorted(int(name[:-5]) for name in names if re.fullmatch(r"\d+\.json", name))


def newest(folder: str) -> int:
    """The highest number in a folder, or 0 if it has none."""
    return max(numbers_in(folder), default=0)


def path_of(folder: str, number: int) -> str:
    return locations.join(folder, f"{number:06d}.json")


def read(folder: str, number: int, remedy: str = "restore it from a copy") -> dict[str, Any]:
    return parsed(path := path_of(folder, number), locations.read_file(path), remedy)


def parsed(path: str, content: bytes | None, remedy: str) -> dict[str, Any]:
    with contextlib.suppress(ValueError, KeyError, TypeError, AttributeError):
        state: dict[str, Any] = json.loads(content or b"")
        if state.pop("checksum") == checksum_of(state):
            return state
    raise InputError(f"{path} is {'missing' if content is None else 'damaged'}; {remedy}")


def read_newest(folder: str) -> tuple[int, dict[str, Any]]:
    """The highest number and its state, or 0 and an empty state."""
    number = newest(folder)
    return number, read(folder, number) if number else {}


def create(folder: str, number: int, state: dict[str, Any]) -> bool:
    """Store a state under a number. False if another writer has taken it."""
    return create_json(path_of(folder, number), _text(state))


def _text(state: dict[str, Any]) -> str:
    plain = json.loads(json.dumps(state))
    return json.dumps({**plain, "checksum": checksum_of(plain)})


def redact(folder: str, edit: Callable[[dict[str, Any]], dict[str, Any]], before: int) -> None:
    """Rewrite the states that no longer count and remove drafts, to take something off the disk."""
    for name in locations.names_in(folder):
        if name.endswith(locations.UNFINISHED):
            locations.remove_surely(locations.join(folder, name))
    for number in (number for number in numbers_in(folder) if number < before):
        if content := locations.read_file(path := path_of(folder, number)):  # unless just removed
            state = parsed(path, content, "remove it, as it no longer counts")
            if (changed := edit(state)) != state:
                locations.replace_file(path, _text(changed).encode(), True)


def remove_old(folder: str, wanted: Container[int] = ()) -> None:
    for number in numbers_in(folder)[:-KEPT]:
        if number not in wanted:
            locations.remove(path_of(folder, number))
