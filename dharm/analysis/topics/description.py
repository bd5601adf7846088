"""The words of each topic, and the words and topics that go with an author, label or period."""

from collections.abc import Callable
from typing import NotRequired, TypedDict, cast

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dharm.analysis.topics.labels import CANDIDATES, group_label, label_words
from dharm.analysis.topics.languages import in_one_language, wordings
from dharm.analysis.topics.top_rows import Scored, best_and_worst, scores_for, speller
from dharm.analysis.topics.tree import cut, joins
from dharm.errors import InputError
from dharm.model import sparse
from dharm.model.readout import relevance
from dharm.model.trained import TopicModel
from dharm.options import suggest
from dharm.text.documents import encodable


class _WordLists(TypedDict):
    words: list[str]  # Those with the highest scores, best first.
    negative: list[str]  # Those with the lowest scores, if these are below 0.
    weights: NotRequired[list[float]]  # The scores of `words`, if they were asked for.
    negative_weights: NotRequired[list[float]]


class Topic(_WordLists):
    """One topic, as `dharm topics --json` prints it."""

    id: int
    name: NotRequired[str]
    label: str  # A few of its words. No two topics have the same.
    share: float  # Of the training documents.
    stability: float | None  # From 0 to 1, if the model has measured it.
    languages: NotRequired[dict[str, list[str]]]  # Its best words in each, if the model knows.
    trivial: NotRequired[bool]  # Present if the prior has shrunk the topic to nothing.


class Group(TypedDict):
    """Some topics that are alike, as `dharm topics --groups N --json` prints them."""

    id: int  # From 0, for the largest group.
    label: str
    share: float
    topics: list[int]  # Their ids, largest first.
    members: list[Topic]  # The same topics in full.


class Profile(_WordLists):
    """What goes with one value of a field, as `dharm profile --json` prints it."""

    value: str
    documents: int  # The training documents that have the value.
    topics: list[float]  # Their mean shares, in the order in which topics are listed.


def describe_topics(model: TopicModel, words: int, weights: bool = False) -> list[Topic]:
    """Every topic in id order, with lists of `words` words, and their scores if `weights`."""
    most, spell = max(words, CANDIDATES), speller(model)
    scores = scores_for(model, most)
    best = [spell(rows) for rows, _ in sparse.largest_by_row(scores, CANDIDATES)]
    worded, ends = wordings(model, scores, most), list(best_and_worst(scores, words, words))
    labels, stabilities = label_words(model, in_one_language(best, worded)), stabilities_of(model)
    described, shares, trivial = [], model.shares.tolist(), model.trivial()
    for column, k in enumerate(model.ids):
        lists = _word_lists(*ends[column], spell, weights)
        name = {"name": model.names[k]} if k in model.names else {}
        figures = {"share": shares[column], "stability": stabilities[column]}
        topic = cast(
            Topic, {"id": k, **name, "label": ", ".join(labels[column]), **lists, **figures}
        )
        if model.word_languages is not None:
            topic["languages"] = {own.language: own.words[:words] for own in worded[column]}
        if trivial[column]:
            topic["trivial"] = True
        described.append(topic)
    return described


def names_or_labels(model: TopicModel) -> list[str]:
    """What to call each topic, in id order."""
    return [topic.get("name", topic["label"]) for topic in describe_topics(model, 1)]


def stabilities_of(model: TopicModel) -> list[float | None]:
    if model.stability is None:
        return [None] * model.topics
    return [round(value, 3) for value in model.stability.tolist()]


def describe_groups(model: TopicModel, count: int, words: int, weights: bool) -> list[Group]:
    """The groups that are left when the tree of the topics is cut into `count` branches."""
    if count > model.topics:
        raise InputError(f"--groups must be at most the model's {model.topics} topics, not {count}")
    topics = describe_topics(model, words, weights)
    labels = [topic["label"].split(", ") for topic in topics]
    return [
        {
            "id": number,
            "label": ", ".join(group_label([labels[column] for column in columns])),
            "share": sum(topics[column]["share"] for column in columns),
            "topics": [topics[column]["id"] for column in columns],
            "members": [topics[column] for column in columns],
        }
        for number, columns in enumerate(cut(joins(model), model.shares, count))
    ]


def describe_values(
    model: TopicModel, b: int, value: str | None, words: int, weights: bool
) -> list[Profile]:
    """The profile of one value of the block `b`, or without a `value` those of all its values."""
    lexicon, block = model.features.lexicons[b], model.layout.blocks[b]
    states = range(block.states) if value is None else [_state_of(model, b, encodable(value))]
    counts, rows = sparse.rows_summing_to(model.occurrence[block.span]), model.layout.content_rows()
    by_topic = sparse.rows_scaled(
        model.occurrence[rows].T.tocsr(), 1 / np.maximum(model.members, 1e-9)
    )
    overall, spell, profiles = model.overall_rates()[rows], speller(model), list[Profile]()
    for state in states:
        own = counts[state : state + 1]
        scores = sparse.in_full(relevance((own @ by_topic).toarray(), overall))
        best, worst = (
            (rows[places], values) for places, values in next(best_and_worst(scores, words, words))
        )
        profiles.append(
            {
                "value": lexicon.terms[state].as_py(),
                "documents": round(float(block.frequency[state])),
                **_word_lists(best, worst, spell, weights),
                "topics": own.toarray()[0].tolist(),
            }
        )
    return profiles


def _state_of(model: TopicModel, b: int, value: str) -> int:
    lexicon = model.features.lexicons[b]
    known = lexicon.terms.to_pylist()
    if value in known:
        return int(known.index(value))
    if lexicon.unit is None and (state := lexicon.states(pa.array([value]))[0]) >= 0:
        return int(state)
    raise InputError(f"training saw no {lexicon.name} {value!r}; {suggest(value, known)}")


def _word_lists(
    best: Scored, worst: Scored, spell: Callable[[NDArray[np.intp]], list[str]], weights: bool
) -> _WordLists:
    lists: _WordLists = {"words": spell(best[0]), "negative": spell(worst[0])}
    if weights:
        lists["weights"], lists["negative_weights"] = best[1].tolist(), worst[1].tolist()
    return lists
