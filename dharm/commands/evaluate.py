"""Score a model on documents."""

from __future__ import annotations

from dharm.analysis.coding import coding_seconds
from dharm.analysis.evaluation import COST_OVER_CODING, Scores, score_model
from dharm.analysis.retrieval_tasks import retrieval_tasks
from dharm.commands.arguments import Inputs, Strings, Words
from dharm.commands.opening import Model, as_model
from dharm.commands.reading import input_for, with_attributes
from dharm.commands.settings import EvaluateSettings
from dharm.corpus.adapting import adapted
from dharm.errors import InputError
from dharm.options import public
from dharm.parallel.cluster import connect
from dharm.parallel.placement import Placement, Scheduler
from dharm.readers.settings import IngestSettings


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
    scheduler: Scheduler | None = None,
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
    schema = with_attributes(trained, inputs, keywords)
    source = searched = input_for(trained, inputs, own, schema)
    if index is not None:
        searched = input_for(trained, index, keywords, schema)
    tasks = retrieval_tasks(trained, schema, settings.by, settings.window, settings.given)
    with connect(placement, COST_OVER_CODING * coding_seconds(source)) as cluster:
        scores = score_model(trained, source, searched, tasks, settings.queries, cluster)
    for task in tasks if settings.by else ():
        if task.relevance.field not in scores["retrieval"]:
            raise InputError(f"--by: no two documents share a value of {task.relevance.field!r}")
    return scores
