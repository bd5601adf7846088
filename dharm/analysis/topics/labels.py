"""Short labels: a few of a topic's best words, without two forms of one word."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, takewhile, zip_longest

from dharm.model.trained import TopicModel

CANDIDATES = 12  # Of a topic's best words.
WORDS = 3
GROUP_WORDS = 4
LONGEST = 40  # Characters, beyond which a label does without its last word.
SHORTEST_STEM, LONGEST_ENDING = 4, 3


def label_words(model: TopicModel, best: Sequence[Sequence[str]]) -> list[list[str]]:
    """For each topic, given its CANDIDATES best words. No two labels have the same words."""
    fields = [f"{model.layout.blocks[b].name}:" for b in model.layout.content]
    prefix = re.compile("^(?:" + "|".join(map(re.escape, fields if fields[1:] else ())) + ")")
    labels, taken = [], set[frozenset[str]]()
    for k, candidates in zip(model.ids, best, strict=True):
        words = list(_unlike(prefix.sub("", word) for word in candidates))
        first = words[: WORDS - (len(", ".join(words[:WORDS])) > LONGEST)]
        choices = [*([*first[:-1], last] for last in words[len(first) - 1 :]), [*first, f"#{k}"]]
        labels.append(next(label for label in choices if frozenset(label) not in taken))
        taken.add(frozenset(labels[-1]))
    return labels


def group_label(labels: Sequence[Sequence[str]]) -> list[str]:
    """From the labels of its topics, largest first: the first word of each, then the second."""
    words = (word for word in chain.from_iterable(zip_longest(*labels)) if word is not None)
    return list(labels[0]) if len(labels) == 1 else list(islice(_unlike(words), GROUP_WORDS))


def _unlike(terms: Iterable[str]) -> Iterator[str]:
    """Those that repeat no word of an earlier one, in any form."""
    seen: list[str] = []
    for term in terms:
        words = re.split(r"[\s_]+", term.casefold())
        if not any(_is_form(word, other) for word in words for other in seen):
            seen += words
            yield term


def _is_form(word: str, other: str) -> bool:
    """Whether they differ only by an ending, as "car" and "cars" or "study" and "studies" do."""
    stem = len(list(takewhile(bool, map(str.__eq__, word, other))))
    if stem < SHORTEST_STEM:
        return word.removesuffix("s") == other.removesuffix("s")
    shorter, longer = sorted([len(word), len(other)])
    return shorter - stem <= 1 and longer - stem <= LONGEST_ENDING
