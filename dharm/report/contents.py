"""All that the page shows of a model, as plain values. Its size is bounded for each topic."""

import json
from typing import Any

import numpy as np

from dharm.analysis.topics.attributes import breakdown
from dharm.analysis.topics.description import stabilities_of
from dharm.analysis.topics.labels import CANDIDATES, label_words
from dharm.analysis.topics.languages import Wording, in_one_language, wordings
from dharm.analysis.topics.map import HEIGHT, TopicMap, topic_map
from dharm.analysis.topics.top_rows import scores_for
from dharm.analysis.topics.tree import Branch, joins_by, outline
from dharm.analysis.topics.words import commonest_rows, departures_of, signed_words, word_index
from dharm.facts import Facts
from dharm.kernels.rows import Floats
from dharm.model.nearest import CentreIndex
from dharm.model.trained import TopicModel
from dharm.report.timeline import timeline
from dharm.version import __version__

EXAMPLES = 4
LONGEST_SNIPPET = 400  # characters
NEIGHBOURS = 4
TRAINING_FACTS = ("documents", "held_out", "steps", "gain", "curve")


def contents(model: TopicModel) -> Facts:
    """The JSON that the page's scripts read. It refers to a topic by its place in `topics`."""
    lexicons, record = model.features.lexicons, model.record
    named = [b for b in model.layout.attributes if lexicons[b].kind in ("category", "tags")]
    scores = scores_for(model, CANDIDATES)
    lists, listed_rows = signed_words(model, scores)
    best = [[word for word, _ in some["words"]] for some in lists]
    worded = wordings(model, scores, CANDIDATES)
    labels = label_words(model, in_one_language(best, worded))
    topics = _topics(model, labels, worded)
    directions = departures_of(model)
    joins = joins_by(model, directions)
    tree = outline(joins, model.shares, labels)
    places = _places(directions, topic_map(directions, model.shares, joins), tree)
    trained_on = record.get("documents", round(float(model.sizes.sum())))
    return {
        "dharm": __version__,
        "version": model.version,
        "documents": trained_on + record.get("held_out", 0),
        "noun": "word" if lexicons[model.main].kind == "words" else "tag",
        "rawWeights": model.axes is None,
        "mapHeight": HEIGHT,
        "topics": [
            {**topic, **words, **place}
            for topic, words, place in zip(topics, lists, places, strict=True)
        ],
        "tree": tree,
        "index": word_index(model, np.union1d(commonest_rows(model), listed_rows)),
        "timeline": timeline(model),
        "attributes": [breakdown(model, b) for b in named],
        "training": _finite({key: record.get(key) for key in TRAINING_FACTS}),
        "changes": _finite(record.get("changes")),
    }


def _topics(model: TopicModel, labels: list[list[str]], worded: list[list[Wording]]) -> list[Facts]:
    shares, trivial, stabilities = model.shares.tolist(), model.trivial(), stabilities_of(model)
    return [
        {
            "id": id,
            "name": model.names.get(id),
            "label": labels[k],
            "languages": [own._asdict() | {"share": round(own.share, 4)} for own in worded[k]],
            "share": round(shares[k], 6),
            "stability": stabilities[k],
            "trivial": bool(trivial[k]),
            "examples": _examples(model.examples[k]) if k < len(model.examples) else [],
        }
        for k, id in enumerate(model.ids)
    ]


def _examples(examples: list[Facts]) -> list[Facts]:
    return [
        {key: _clipped(example.get(key)) for key in ("id", "snippet")}
        for example in examples[:EXAMPLES]
    ]


def _clipped(value: object) -> str:
    text = "" if value is None else str(value)
    return text if len(text) <= LONGEST_SNIPPET else text[:LONGEST_SNIPPET].rstrip() + "…"


def _places(directions: Floats, drawn: TopicMap, tree: list[Branch]) -> list[Facts]:
    families = {k: family for family, branch in enumerate(tree) for k in branch["topics"]}
    nearest = CentreIndex.of(directions).nearest(directions, min(NEIGHBOURS + 1, len(directions)))
    return [
        {
            "circle": [round(float(value), 5) for value in (*drawn.centres[k], drawn.radii[k])],
            "family": families[k],
            "near": [int(j) for j in row[cosines > 0] if j != k][:NEIGHBOURS],
        }
        for k, (row, cosines) in enumerate(zip(*nearest, strict=True))
    ]


def _finite(value: Any) -> Any:
    """With null for NaN and infinities, which a browser's JSON refuses."""
    return json.loads(json.dumps(value), parse_constant=lambda _: None)
