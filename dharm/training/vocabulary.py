"""Choose a model's states from the term counts: prune words and tags, merge labels, bin times."""

import dataclasses
import logging

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dharm import tuning
from dharm.errors import InputError
from dharm.model.blocks import FOR_FIELD
from dharm.model.layout import Layout
from dharm.store.corpus import Corpus
from dharm.text.documents import Vectors
from dharm.text.features import Features, Lexicon, term_keys
from dharm.text.periods import choose_unit, in_order
from dharm.text.schema import Field
from dharm.training.objective import named_fields
from dharm.training.settings import TrainSettings
from dharm.training.term_counts import FieldCounts, TermCounts, add_field_counts

log = logging.getLogger("dharm")

MOST_WORDS = 1_000_000


def choose_states(
    corpus: Corpus, counts: TermCounts, settings: TrainSettings
) -> tuple[Features, Layout]:
    """`counts` may be of more documents than `corpus` shows."""
    fields = corpus.schema.fields
    content = _content_fields(fields, settings)
    lexicons, blocks, start = [], [], 0
    for field in fields:
        own, unit = _states_of(field, counts, corpus, settings)
        if not own.frequency.any() and field.kind != "vectors":
            raise InputError(
                f"no training document has a value for {field.name!r} that is kept; "
                "check the column, or lower --min-df or --holdout"
            )
        lexicons.append(Lexicon(field.name, field.kind, own.terms, unit))
        kind, is_content = FOR_FIELD[field.kind], field in content
        blocks.append(kind(field.name, start, own.frequency, own.observed, is_content))
        start += len(own.terms)
    return (
        Features(tuple(lexicons), str(settings.counts)),
        Layout(tuple(blocks), _units(settings, start), scaled=settings.scale == "length"),
    )


def _content_fields(fields: tuple[Field, ...], settings: TrainSettings) -> list[Field]:
    """The words, or without any the tags, leaving out what is to be predicted."""
    predicted = named_fields(settings.predict, [field.name for field in fields], "--predict")
    if any(fields[b].kind == "vectors" for b in predicted):
        raise InputError("--predict is for a label, tags or time, and not for the vectors")
    for kind in ("words", "tags"):
        if found := [f for b, f in enumerate(fields) if f.kind == kind and b not in predicted]:
            return found
    raise InputError("--predict leaves no words or tags to predict from")


def _states_of(
    field: Field, counts: TermCounts, corpus: Corpus, settings: TrainSettings
) -> tuple[FieldCounts, str | None]:
    own = counts.fields[field.name]
    if field.kind == "vectors":  # Every dimension is a state, even if no document has a vector.
        terms = Vectors.of_rows([], corpus.schema.dimensions or 0).terms
        return add_field_counts([FieldCounts.unseen(terms), own]), None
    if field.kind == "time":
        return _periods(own, settings.period)
    if field.kind == "words":
        return _words(own, corpus.vocabulary(), counts, settings), None
    own = _commonest_first(own)
    own = _commonest_first(own.merged_by(term_keys(own.terms, field.kind, None)))
    least = (settings.min_df or 1) if field.kind == "tags" else 1
    kept = np.flatnonzero((own.frequency > 0) & (own.documents >= least))
    return own.take(kept[:MOST_WORDS]), None


def _words(
    own: FieldCounts, fixed: pa.Array | None, counts: TermCounts, settings: TrainSettings
) -> FieldCounts:
    documents, distinct = counts.documents, counts.documents - counts.copies
    if fixed is not None:  # Every listed word is kept, in order, unless pruning is asked for.
        own = add_field_counts([FieldCounts.unseen(fixed), own])
        least, share, most = 0, 1.0, len(fixed)
    else:
        least, most = default_min_df(documents), MOST_WORDS
        if settings.favours_prediction:
            least = min(least, tuning.vocabulary.predicting_min_df)
        share = tuning.vocabulary.max_df if distinct >= tuning.vocabulary.max_df_documents else 1.0
    least, share = settings.min_df or least, settings.max_df or share
    allowed = (own.documents >= least) & (own.documents - own.copies <= share * distinct)
    kept, most = np.flatnonzero(allowed), settings.max_words or most
    if fixed is None or len(kept) > most:
        kept = kept[_by_documents(own.take(kept))][:most]
    if len(kept) < 2:
        raise InputError(
            f"only {len(kept)} of the corpus's {len(own.terms):,} words are in at least {least} "
            f"documents and at most {share:.0%} of them, and a model needs two; "
            "lower --min-df or raise --max-df"
        )
    return own.take(kept if fixed is None else np.sort(kept))


def default_min_df(documents: int) -> int:
    return max(least for size, least in tuning.vocabulary.min_df if documents >= size)


def _by_documents(own: FieldCounts) -> np.ndarray:
    table = pa.table({"documents": own.documents, "term": own.terms})
    order = pc.sort_indices(table, [("documents", "descending"), ("term", "ascending")])
    return order.to_numpy().astype(np.int64)


def _commonest_first(own: FieldCounts) -> FieldCounts:
    return own.take(_by_documents(own))


def _periods(own: FieldCounts, wanted: str | None) -> tuple[FieldCounts, str]:
    unit = choose_unit(own.terms.to_pylist(), own.documents.tolist(), wanted)
    keys = term_keys(own.terms, "time", unit)
    own = dataclasses.replace(own, terms=keys).merged_by(keys)
    named = np.array([bool(period) for period in own.terms.to_pylist()], np.bool_)
    if lost := int(own.documents[~named].sum()):
        log.warning(f"times too coarse for periods of a {unit} count as missing: {lost:,}")
    own = own.take(np.flatnonzero(named & (own.frequency > 0)))
    return own.take(np.array(in_order(own.terms.to_pylist(), unit), np.int64)), unit


def _units(settings: TrainSettings, states: int) -> int:
    if settings.readout != "topics":  # The units are then the topics.
        return settings.likely_topics
    wanted = max(units for topics, units in tuning.start.units if settings.likely_topics >= topics)
    return settings.units or min(wanted, states)
