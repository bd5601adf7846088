"""Choose a model's states from the census: prune words and tags, merge labels, bin times."""

import dataclasses
import logging

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dharm.errors import InputError
from dharm.model.blocks import Block, BlockKind, Layout
from dharm.store.corpus import Corpus
from dharm.text.features import Features, Lexicon, term_keys
from dharm.text.periods import choose_unit, in_order
from dharm.text.schema import Field
from dharm.training.objective import named_fields
from dharm.training.settings import TrainSettings
from dharm.training.term_counts import FieldCounts, TermCounts, add_tallies

log = logging.getLogger("dharm")

_BLOCK_KINDS: dict[str, BlockKind] = {
    "words": "multinomial",
    "tags": "bernoulli",
    "category": "discrete",
    "time": "discrete",
}
HIGHEST_MIN_DF = 5  # Of the defaults.
MOST_WORDS = 1_000_000


def choose_states(
    corpus: Corpus, census: TermCounts, settings: TrainSettings
) -> tuple[Features, Layout]:
    """The census may be of more documents than `corpus` shows."""
    fields = corpus.schema.fields
    content = _content_fields(fields, settings)
    lexicons, blocks, start = [], [], 0
    for field in fields:
        tally, unit = _states_of(field, census, corpus, settings)
        if not tally.frequency.any():
            raise InputError(
                f"no training document has a value for {field.name!r} that is kept; "
                "check the column, or lower --min-df or --holdout"
            )
        lexicons.append(Lexicon(field.name, field.kind, tally.terms, unit))
        kind, is_content = _BLOCK_KINDS[field.kind], field in content
        blocks.append(Block(field.name, kind, start, tally.frequency, tally.observed, is_content))
        start += len(tally.terms)
    return (
        Features(tuple(lexicons), str(settings.counts)),
        Layout(tuple(blocks), settings.topics, scaled=settings.scale == "length"),
    )


def _content_fields(fields: tuple[Field, ...], settings: TrainSettings) -> list[Field]:
    """The words, or without any the tags, leaving out what is to be predicted."""
    predicted = named_fields(settings.predict, [field.name for field in fields], "--predict")
    for kind in ("words", "tags"):
        if found := [f for b, f in enumerate(fields) if f.kind == kind and b not in predicted]:
            return found
    raise InputError("--predict leaves no words or tags to predict from")


def _states_of(
    field: Field, census: TermCounts, corpus: Corpus, settings: TrainSettings
) -> tuple[FieldCounts, str | None]:
    tally = census.tallies[field.name]
    if field.kind == "time":
        return _periods(tally, settings.period)
    if field.kind == "words":
        return _words(tally, corpus.vocabulary(), census, settings), None
    tally = _commonest_first(tally)
    tally = _commonest_first(tally.merged_by(term_keys(tally.terms, field.kind, None)))
    least = (settings.min_df or 1) if field.kind == "tags" else 1
    kept = np.flatnonzero((tally.frequency > 0) & (tally.documents >= least))
    return tally.take(kept[:MOST_WORDS]), None


def _words(
    tally: FieldCounts, fixed: pa.Array | None, census: TermCounts, settings: TrainSettings
) -> FieldCounts:
    documents, distinct = census.documents, census.documents - census.copies
    if fixed is not None:  # Every listed word is kept, in order, unless pruning is asked for.
        unseen = np.zeros(len(fixed))
        tally = add_tallies([FieldCounts(fixed, unseen, unseen, 0, unseen), tally])
        least, share, most = 0, 1.0, len(fixed)
    else:
        # A rare word says little of topics, but may give a label away.
        least = min(default_min_df(documents), 2 if settings.favours_prediction else documents)
        share, most = (0.5 if distinct >= 50 else 1.0), MOST_WORDS
    least, share = settings.min_df or least, settings.max_df or share
    allowed = (tally.documents >= least) & (tally.documents - tally.copies <= share * distinct)
    kept = np.flatnonzero(allowed)
    kept = kept[_by_documents(tally.take(kept))][: settings.max_words or most]
    if len(kept) < 2:
        raise InputError(
            f"only {len(kept)} of the corpus's {len(tally.terms):,} words are in at least {least} "
            f"documents and at most {share:.0%} of them, and a model needs two; "
            "lower --min-df or raise --max-df"
        )
    return tally.take(kept if fixed is None else np.sort(kept))


def default_min_df(documents: int) -> int:
    if documents >= 5000:
        return HIGHEST_MIN_DF
    return 1 if documents < 50 else 2 if documents < 1000 else 3


def _by_documents(tally: FieldCounts) -> np.ndarray:
    table = pa.table({"documents": tally.documents, "term": tally.terms})
    order = pc.sort_indices(table, [("documents", "descending"), ("term", "ascending")])
    return order.to_numpy().astype(np.int64)


def _commonest_first(tally: FieldCounts) -> FieldCounts:
    return tally.take(_by_documents(tally))


def _periods(tally: FieldCounts, wanted: str | None) -> tuple[FieldCounts, str]:
    unit = choose_unit(tally.terms.to_pylist(), tally.documents.tolist(), wanted)
    keys = term_keys(tally.terms, "time", unit)
    tally = dataclasses.replace(tally, terms=keys).merged_by(keys)
    named = np.array([bool(period) for period in tally.terms.to_pylist()], np.bool_)
    if lost := int(tally.documents[~named].sum()):
        log.warning(f"times too coarse for periods of a {unit} count as missing: {lost:,}")
    tally = tally.take(np.flatnonzero(named & (tally.frequency > 0)))
    return tally.take(np.array(in_order(tally.terms.to_pylist(), unit), np.int64)), unit
