"""List a model's topics."""

from __future__ import annotations

from dharm.analysis.topics.description import Topic, describe_topics
from dharm.commands.arguments import Model, as_model
from dharm.commands.settings import TopicsSettings
from dharm.options import public


@public(TopicsSettings)
def topics(
    model: Model, *, words: int = TopicsSettings.words, weights: bool = False
) -> list[Topic]:
    """The topics of `model` in id order: `id`, `words`, `negative` and `share` of the corpus.

    The lists of words are best first. `weights=True` adds `weights` and `negative_weights`. A
    topic that the prior has shrunk to nothing also has `trivial`, and a named one `name`.
    """
    settings = TopicsSettings(words, weights)
    return describe_topics(as_model(model), settings.words, settings.weights)
