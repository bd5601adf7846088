"""Score a model on documents."""

from __future__ import annotations

import dataclasses

from dharm.analysis.coding import coding_seconds
from dharm.analysis.evaluation import COST_OVER_CODING, Scores, retrieval_tasks, score_model
from dharm.commands.arguments import Inputs, Strings, Words
from dharm.commands.opening import Model, as_model, input_for
from dharm.commands.settings import ATTRIBUTE_OPTIONS, EvaluateSettings
from dharm.corpus.adapting import adapted
from dharm.corpus.sources import as_corpus
from dharm.errors import InputError
from dharm.model.trained import TopicModel
from dharm.options import name_key, public
from dharm.parallel.cluster import connect
from dharm.parallel.placement import Placement
from dharm.readers.planning import new_schema
from dharm.readers.settings import IngestSettings
from dharm.store.locations import Location
from dharm.text.schema import Schema


@public(EvaluateSettings, IngestSettings, Placement)
def evaluate(
    model: Model,
    inputs: Inputs,
    *,
    by: Strings = (),
    window: str | None = None,
    index: Inputs | None = None,
    queries: int = EvaluateSettings.queries,
    given: Strings = (),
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
    scheduler: Location | None = None,
) -> Scores:
    """Score `model` on the documents `inputs`, as `dharm evaluate --json` does.

    The result has `documents`, `likelihood`, `gain`, `npmi`, `diversity` and `topic_cosine`, and
    `prediction` and `retrieval` by field. `category`, `tags` and `time` name columns that the model
    lacks, to judge retrieval by. `index` may be anything that `inputs` may be.
    """
    keywords = dict(locals(), index=None)
    settings, placement = EvaluateSettings.among(keywords), Placement.among(keywords)
    trained = as_model(model)
    inputs, own = adapted(inputs, keywords, len(trained.words))
    attributes = IngestSettings.among({kind: keywords[kind] for kind in ATTRIBUTE_OPTIONS})
    schema = _with_attributes(trained, inputs, attributes)
    source = searched = input_for(trained, inputs, own, schema)
    if index is not None:
        searched = input_for(trained, *adapted(index, keywords, len(trained.words)), schema)
    tasks = retrieval_tasks(trained, schema, settings.by, settings.window, settings.given)
    with connect(placement, COST_OVER_CODING * coding_seconds(source)) as cluster:
        scores = score_model(trained, source, searched, tasks, settings.queries, cluster)
    for task in tasks if settings.by else ():
        if task.relevance.field not in scores["retrieval"]:
            raise InputError(f"--by: no two documents share a value of {task.relevance.field!r}")
    return scores


def _with_attributes(model: TopicModel, inputs: Inputs, named: IngestSettings) -> Schema:
    """Retrieval may be judged by fields that the model lacks."""
    extra = [*new_schema(named, False).fields[1:]]
    if corpus := as_corpus(inputs):
        extra += corpus.schema.attribute_fields
    fields = {name_key(field.name): field for field in model.reading().fields}
    for field in extra:
        fields.setdefault(name_key(field.name), field)
    return dataclasses.replace(model.schema, fields=tuple(fields.values()))
