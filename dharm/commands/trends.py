"""Say which topics rise and fall, over time or by another field."""

from __future__ import annotations

import dataclasses
import logging
from pathlib import Path
from typing import Any

from dharm.analysis.coding import coding_seconds
from dharm.analysis.conditions import Filter, attribute_named
from dharm.analysis.trends.findings import TrendFindings, findings_of
from dharm.analysis.trends.listing import Trend, listed
from dharm.analysis.trends.plot import SUFFIXES, write_plot
from dharm.commands.arguments import Inputs, Strings, Words
from dharm.commands.opening import Model, as_model, home_of
from dharm.commands.reading import input_for, with_attributes
from dharm.commands.settings import ATTRIBUTE_OPTIONS, OutputSettings, TrendsSettings
from dharm.corpus.adapting import adapted
from dharm.corpus.sources import as_corpus
from dharm.errors import InputError
from dharm.model.share_sums import ShareSums
from dharm.model.trained import TopicModel
from dharm.options import public
from dharm.parallel.cluster import connect
from dharm.parallel.placement import Placement, Scheduler
from dharm.readers.settings import IngestSettings
from dharm.store.locations import Location
from dharm.store.outputs import check_file_output, whole_file
from dharm.text.schema import Schema
from dharm.training.settings import TrainSettings
from dharm.training.share_sums import Question, sum_shares

log = logging.getLogger("dharm")

NO_ADJUSTMENT = "none"


@public(TrendsSettings, OutputSettings, IngestSettings, Placement)
def trends(
    model: Model,
    inputs: Inputs | None = None,
    *,
    by: str | None = None,
    adjust: Strings = (),
    where: Strings = (),
    period: str | None = None,
    plot: Location | None = None,
    overwrite: bool = False,
    category: Strings = (),
    tags: Strings = (),
    time: str | None = None,
    text: Strings = (),
    id: str | None = None,
    vocab: Words | None = None,
    format: str | None = None,
    sheet: str | None = None,
    ids_from: int | None = None,
    encoding: str | None = None,
    date_order: str | None = None,
    workers: int | None = None,
    scheduler: Scheduler | None = None,
) -> list[Trend]:
    """How each topic of `model` fares over time in the documents `inputs`, in id order.

    Each has `id`, `label`, `verdict` (rising, falling, flat or mix), its `change` from `before` to
    `after` with the 95% interval `low` to `high`, the same as `observed`, and its `points`. Without
    inputs, the documents are those of a job's home, or those that the model was trained on.
    `category`, `tags` and `time` name columns of raw files that the model lacks.
    """
    keywords = dict(locals())
    settings, trained = TrendsSettings.among(keywords), as_model(model)
    TrainSettings(period=settings.period)  # It is checked as in training.
    if settings.plot is not None:
        check_file_output(settings.plot, SUFFIXES, overwrite)
    inputs = home_of(model) if inputs is None else inputs
    sums = (
        _stored_sums(trained, keywords)
        if inputs is None
        else _sums_of_input(trained, inputs, keywords)
    )
    if (found := findings_of(sums)) is None:
        raise InputError(_why_too_few(sums, settings))
    _log_comparison(found)
    described = listed(trained, found)
    if settings.plot is not None:
        with whole_file(settings.plot) as file:
            write_plot(found, described, file, Path(settings.plot).suffix.lower())
        log.info(f"wrote {settings.plot}")
    return described


def _stored_sums(model: TopicModel, keywords: dict[str, Any]) -> ShareSums:
    """The sums over the training documents, which answer only the default question."""
    is_default = TrendsSettings.among(keywords | {"plot": None}) == TrendsSettings()
    if model.share_sums is None or not is_default or any(map(keywords.get, ATTRIBUTE_OPTIONS)):
        raise InputError(
            "give the documents as well as the model: a corpus, or the files that it was trained "
            "on, as in `dharm trends MODEL CORPUS`"
        )
    return model.share_sums


def _sums_of_input(model: TopicModel, inputs: Inputs, keywords: dict[str, Any]) -> ShareSums:
    settings = TrendsSettings.among(keywords)
    inputs, own = adapted(inputs, keywords, len(model.words))
    corpus = as_corpus(inputs)  # Opened once, so that an append cannot come between the passes.
    if corpus and (named := [kind for kind in ATTRIBUTE_OPTIONS if keywords[kind]]):
        raise InputError(
            f"--{named[0]} names a column of raw files, and {corpus.location} is a corpus; "
            "choose among its fields with --by and --adjust"
        )
    offered = corpus.schema if corpus else with_attributes(model, inputs, keywords)
    settings = dataclasses.replace(settings, by=settings.by or keywords["time"])
    question, wanted = _question(offered, settings), Filter.parse(settings.where, offered)
    schema = model.reading(())
    fields = (*schema.fields, *question.fields, *(one.field for one in wanted.conditions))
    schema = dataclasses.replace(schema, fields=tuple({one.name: one for one in fields}.values()))
    source = input_for(model, corpus or inputs, own, schema)
    if wanted.conditions:
        wanted.check(lambda name: (piece.load().fields[name].terms for piece in source))
        question = dataclasses.replace(question, where=wanted.mask)
    with connect(Placement.among(keywords), coding_seconds(source) + source.seconds) as cluster:
        return sum_shares(model, source, question, cluster)


def _question(schema: Schema, settings: TrendsSettings) -> Question:
    known, default = [one.name for one in schema.attribute_fields], Question.default(schema)
    by = default.by if settings.by is None else attribute_named(settings.by, schema, "--by")
    if by is None:
        other = f", or give --by {known[0]}" if known else ""
        raise InputError(
            "the documents have no time; name its column with --time, for a corpus when you "
            f"ingest it{other}"
        )
    names = [name for name in settings.adjust if name != NO_ADJUSTMENT or name in known]
    adjust = list(dict.fromkeys(attribute_named(name, schema, "--adjust") for name in names))
    if by in adjust:
        raise InputError(f"--adjust: the shares are by {by.name}, so its mix cannot be held fixed")
    fixed = adjust if settings.adjust else [one for one in default.adjust if one != by]
    return Question(by, tuple(fixed), settings.period)


def _why_too_few(sums: ShareSums, settings: TrendsSettings) -> str:
    which = "documents that meet --where" if settings.where else "documents"
    if not len(sums.cells.point):
        return f"there are no {which} with a known word and a value of {sums.by!r}"
    value, way = sums.points[sums.cells.point[0]], "; try a shorter --period" * bool(sums.unit)
    return f"all {which} have the {sums.by} {value}, so there is nothing to compare{way}"


def _log_comparison(found: TrendFindings) -> None:
    log.info(f"{found.documents.sum():,.0f} documents; a change compares {found.compared()}")
    if found.is_confounded:
        log.warning(
            f"no {' and '.join(found.adjusted)} is on both sides, so no change can be told from "
            f"one of the mix; --adjust {NO_ADJUSTMENT} takes the shares as they are"
        )
