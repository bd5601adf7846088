"""List a model's topics."""

from __future__ import annotations

from typing import overload

from dharm.analysis.topics.description import Group, Topic, describe_groups, describe_topics
from dharm.commands.opening import Model, as_model
from dharm.commands.settings import GroupsSettings, TopicsSettings
from dharm.options import public


@overload
def topics(
    model: Model, *, words: int = ..., weights: bool = ..., groups: None = None
) -> list[Topic]: ...
@overload
def topics(model: Model, *, words: int = ..., weights: bool = ..., groups: int) -> list[Group]: ...
@public(TopicsSettings, GroupsSettings)
def topics(
    model: Model,
    *,
    words: int = TopicsSettings.words,
    weights: bool = False,
    groups: int | None = None,
) -> list[Topic] | list[Group]:
    """The topics of `model` in id order: `id`, `label`, `words`, `negative`, `share`, `stability`.

    The lists of words are best first. `weights=True` adds `weights` and `negative_weights`. A
    topic that the prior has shrunk to nothing also has `trivial`, and a named one `name`.
    With vectors and several languages, `languages` has its best words in each, by name.

    With `groups`, the result is that many groups of alike topics. Each has its `id`, `label` and
    `share`, the ids of its `topics`, and those topics in full as `members`.
    """
    settings, count = TopicsSettings(words, weights), GroupsSettings(groups).groups
    if count is None:
        return describe_topics(as_model(model), settings.words, settings.weights)
    return describe_groups(as_model(model), count, settings.words, settings.weights)
