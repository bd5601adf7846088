"""Read and check the options of `edit`, which name topics by id or by name."""

import numbers
from typing import Any, Literal, NamedTuple

import numpy as np

from dharm.commands.settings import EditSettings
from dharm.errors import InputError
from dharm.model.trained import TopicModel


class Edits(NamedTuple):
    """The edits that are asked for. Topics go by the ids that they have before the edit."""

    merge: list[list[int]]
    split: list[int]
    hide: list[int]
    topics: int | Literal["auto"] | None

    @classmethod
    def of(cls, model: TopicModel, keywords: dict[str, Any]) -> "Edits":
        written = {name: _as_texts(keywords.get(name)) for name in ("split", "hide")}
        written["merge"] = _merges_as_texts(keywords.get("merge"))
        asked = EditSettings.among(keywords | written)
        edits = cls(
            joined_groups([_ids_listed(model, text) for text in asked.merge]),
            list(dict.fromkeys(model.topic_id(k, "--split") for k in asked.split)),
            list(dict.fromkeys(model.topic_id(k, "--hide") for k in asked.hide)),
            asked.topics,
        )
        named = edits.named
        if not named and edits.topics is None:
            raise InputError("say what to change, with --merge, --split, --hide or --topics")
        if twice := [k for k in named if named.count(k) > 1]:
            raise InputError(f"topic {twice[0]} is named in two kinds of edit; make one at a time")
        if len(edits.hide) == model.topics:
            raise InputError("--hide: at least one topic must be left")
        return edits

    @property
    def named(self) -> list[int]:
        """The topics that are to be merged, split or hidden."""
        return [*(k for group in self.merge for k in group), *self.split, *self.hide]


def _as_texts(topics: Any) -> Any:
    """In Python, a topic may be given as a number, and one may be given without a list."""
    if isinstance(topics, list | tuple | range | set | np.ndarray):
        return list(map(_as_texts, topics))
    return str(topics) if isinstance(topics, numbers.Integral) else topics


def _merges_as_texts(merge: Any) -> Any:
    """As the command line gives them: both [3, 7] and [[3, 7]] become ["3,7"]."""
    if not isinstance(merge := _as_texts(merge), list) or not merge:
        return merge
    is_one = all(isinstance(k, str) and "," not in k for k in merge)
    return [
        ",".join(map(str, k)) if isinstance(k, list) else k for k in ([merge] if is_one else merge)
    ]


def _ids_listed(model: TopicModel, text: str) -> list[int]:
    """The ids in a list such as "3,Ice hockey". A name may have commas of its own."""
    names, parts, ids = {name.casefold() for name in model.names.values()}, text.split(","), []
    while parts:
        spans = (n for n in range(len(parts), 1, -1) if _rejoined(parts[:n]).casefold() in names)
        span = next(spans, 1)
        ids.append(model.topic_id(_rejoined(parts[:span]), "--merge"))
        parts = parts[span:]
    if len(set(ids)) < 2:
        raise InputError(f"--merge takes two topics or more, as in 3,7, and not {text!r}")
    return ids


def _rejoined(parts: list[str]) -> str:
    return ",".join(parts).strip()


def joined_groups(groups: list[list[int]]) -> list[list[int]]:
    """Groups that have a topic in common become one."""
    joined: list[list[int]] = []
    for group in groups:
        met = [other for other in joined if set(other) & set(group)]
        joined = [other for other in joined if other not in met]
        joined.append(list(dict.fromkeys(k for part in (*met, group) for k in part)))
    return joined
