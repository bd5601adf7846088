"""Which themes get a topic of their own in a round, and under which ids."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dharm.model.trained import TopicModel
from dharm.text.features import Lexicon
from dharm.training.seeds import parse_seed
from dharm.training.term_counts import TermCounts
from dharm.training.vocabulary import default_min_df
from dharm.training.warm.lineage import TOP_WORDS
from dharm.training.warm.themes import Theme, word_rows

log = logging.getLogger("dharm")

FADED = 0.1  # Of an even share.
SEED_SHARE = 0.1  # Taken for the share that a seed's words have in its documents.
COVERED = 0.3  # A topic with this share of its best words in a theme is that theme.


class Newcomers(NamedTuple):
    places: dict[int, Theme]
    names: dict[int, str]
    seeds: list[str]  # those that have a topic now; the others are tried again in the next round


def welcome(
    live: TopicModel,
    found: list[Theme],
    seeds: Sequence[str],
    census: TermCounts,
    shares: NDArray[np.float64],
    most: int,
) -> Newcomers:
    """A theme takes the id of a faded topic that has no name, or else a new one."""
    topics, young = live.layout.topics, live.record.get("fresh_topics", ())
    faded = [k for k in np.argsort(shares).tolist() if shares[k] < FADED / topics]
    free = [*(k for k in faded if k not in live.names and k not in young), *range(topics, most)]
    result = Newcomers({}, {}, [])

    def place(theme: Theme) -> int | None:
        if not free:
            log.warning(f"the theme {' '.join(theme.words[:5])} gets no topic; raise max_topics")
            return None
        result.places[free[0]] = theme
        return free.pop(0)

    for seed in seeds:
        name, words = parse_seed(seed)
        if seed in live.settings.get("seed_topic", ()) or name in live.names.values():
            result.seeds.append(seed)
        elif not (words := _common_enough(words, live, census)):
            log.warning(f"seed_topic {seed!r} waits, as too few documents have its words")
        else:
            overlap = _overlap(live, words)
            is_there = 2 * overlap.max() > len(words)
            k = int(overlap.argmax()) if is_there else place(Theme(words, SEED_SHARE))
            if k is not None:
                result.seeds.append(seed)
                result.names.update({k: name} if name else {})
    for theme in found:
        own = set(theme.words)
        seeded = [k for k, one in result.places.items() if _mostly_in(one.words, own)]
        if seeded:  # The theme that the seed asked for, with all its words.
            result.places[seeded[0]] = theme
        elif _overlap(live, theme.words).max() < COVERED * TOP_WORDS:
            place(theme)
    return result


def _mostly_in(words: list[str], others: set[str]) -> bool:
    return 2 * len(others.intersection(words)) > len(words)


def _overlap(live: TopicModel, words: list[str]) -> NDArray[np.int64]:
    """(topics,) how many of the words are among each one's best."""
    rows = word_rows(words, live.features.lexicons[live.main], live.layout.blocks[live.main])
    return np.isin(live.best_rows(TOP_WORDS), rows).sum(axis=1)


def _common_enough(words: list[str], live: TopicModel, census: TermCounts) -> list[str]:
    lexicon = live.features.lexicons[live.main]
    tally = census.tallies[lexicon.name]
    spellings = [*words, *live.schema.tokeniser.split(" ".join(words))]
    states = Lexicon(lexicon.name, lexicon.kind, tally.terms).states(
        pa.array(spellings, pa.string())
    )
    states = np.unique(states[states >= 0])
    least = live.settings["min_df"] or default_min_df(census.documents)
    common: list[str] = tally.terms.take(states[tally.documents[states] >= least]).to_pylist()
    return common
