"""Say which words and topics go with an author, a label or a period."""

from __future__ import annotations

from dharm.analysis.topics.description import Profile, describe_values
from dharm.commands.opening import Model, as_model
from dharm.commands.settings import TopicsSettings
from dharm.options import public


@public(TopicsSettings)
def profile(
    model: Model,
    field: str,
    value: str | int | None = None,
    *,
    words: int = TopicsSettings.words,
    weights: bool = False,
) -> list[Profile]:
    """What goes with one `value` of a label, tags or time `field` of `model`, or with each.

    Each has `value`, `documents`, `words`, `negative`, and `topics`: the mean shares of its
    training documents, in id order. Periods come in order of time, so they trace topics over time.
    """
    settings, trained = TopicsSettings(words, weights), as_model(model)
    block = trained.attribute_named(field, "the field")
    wanted = None if value is None else str(value)
    return describe_values(trained, block, wanted, settings.words, settings.weights)
