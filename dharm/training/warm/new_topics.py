"""Which themes get a topic of their own in a round, and under which ids."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dharm import tuning
from dharm.model.trained import TopicModel
from dharm.text.features import Lexicon
from dharm.training.seeds import parse_seed
from dharm.training.term_counts import TermCounts
from dharm.training.vocabulary import default_min_df
from dharm.training.warm.themes import Theme, word_rows

log = logging.getLogger("dharm")


class NewTopics(NamedTuple):
    themes: dict[int, Theme]  # by the id that each gets
    names: dict[int, str]  # that seeds give
    seeds: list[str]  # those that have a topic now; the others are tried again in the next round


def place_themes(
    parent: TopicModel,
    found: list[Theme],
    seeds: Sequence[str],
    counts: TermCounts,
    shares: NDArray[np.float64],
    most: int,
) -> NewTopics:
    """A theme takes the id of a faded topic that has no name, or else a new one."""
    topics, young = parent.topics, parent.record.get("fresh_topics", ())
    faded = [k for k in np.argsort(shares).tolist() if shares[k] < tuning.themes.faded / topics]
    free = [*(k for k in faded if k not in parent.names and k not in young), *range(topics, most)]
    result = NewTopics({}, {}, [])

    def place(theme: Theme) -> int | None:
        if not free:
            log.warning(f"the theme {' '.join(theme.words[:5])} gets no topic; raise max_topics")
            return None
        result.themes[free[0]] = theme
        return free.pop(0)

    for seed in seeds:
        name, words = parse_seed(seed)
        if seed in parent.settings.get("seed_topic", ()) or name in parent.names.values():
            result.seeds.append(seed)
        elif not (words := _common_enough(words, parent, counts)):
            log.warning(f"seed_topic {seed!r} waits, as too few documents have its words")
        else:
            overlap = _overlap(parent, words)
            is_there = 2 * overlap.max() > len(words)
            k = int(overlap.argmax()) if is_there else place(Theme(words, tuning.themes.seed_share))
            if k is not None:
                result.seeds.append(seed)
                result.names.update({k: name} if name else {})
    for theme in found:
        own = set(theme.words)
        seeded = [k for k, one in result.themes.items() if _mostly_in(one.words, own)]
        if seeded:  # The theme that the seed asked for, with all its words.
            result.themes[seeded[0]] = theme
        elif _overlap(parent, theme.words).max() < tuning.themes.covered * tuning.lineage.words:
            place(theme)
    return result


def _mostly_in(words: list[str], others: set[str]) -> bool:
    return 2 * len(others.intersection(words)) > len(words)


def _overlap(parent: TopicModel, words: list[str]) -> NDArray[np.int64]:
    """(topics,) how many of the words are among each one's best."""
    rows = word_rows(
        words, parent.features.lexicons[parent.main], parent.layout.blocks[parent.main]
    )
    return np.isin(parent.best_rows(tuning.lineage.words), rows).sum(axis=1)


def _common_enough(words: list[str], parent: TopicModel, counts: TermCounts) -> list[str]:
    lexicon = parent.features.lexicons[parent.main]
    own = counts.fields[lexicon.name]
    spellings = [*words, *parent.schema.tokeniser.split(" ".join(words))]
    states = Lexicon(lexicon.name, lexicon.kind, own.terms).states(pa.array(spellings, pa.string()))
    states = np.unique(states[states >= 0])
    least = parent.settings["min_df"] or default_min_df(counts.documents)
    common: list[str] = own.terms.take(states[own.documents[states] >= least]).to_pylist()
    return common
