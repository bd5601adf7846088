"""Merge, split and hide a model's topics. `dharm.jobs.edits` stores the result."""

import contextlib
import logging
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from dharm.analysis.coding import SECONDS_PER_DOCUMENT
from dharm.analysis.topics.tree import joins
from dharm.commands.arguments import Inputs
from dharm.commands.edit_options import Edits, joined_groups
from dharm.commands.reading import input_for
from dharm.corpus.adapting import adapted
from dharm.corpus.ingest import write_source
from dharm.corpus.sources import as_corpus
from dharm.errors import InputError
from dharm.model.grouping import HIDDEN
from dharm.model.trained import TopicModel
from dharm.parallel.cluster import Cluster, connect
from dharm.parallel.placement import Placement
from dharm.store import locations
from dharm.store.corpus import Corpus
from dharm.store.staging import scratch_beside
from dharm.system.drafts import temporary_folder
from dharm.training.editing import Reading, Splitter, reading_of, settled
from dharm.training.examples import EACH, find_examples
from dharm.training.share_sums import with_share_sums

log = logging.getLogger("dharm")

PASSES = 4  # Over the documents, for a split.


def edited(
    model: TopicModel, edits: Edits, inputs: Inputs | None, keywords: dict[str, Any]
) -> TopicModel:
    """Make the named edits, and then merge or split other topics to reach `edits.topics`."""
    result = _regrouped(model, edits.merge, edits.hide)
    topics = edits.topics if isinstance(edits.topics, int) else result.topics + len(edits.split)
    splits = bool(edits.split) or topics > result.topics or edits.topics == "auto"
    if splits and model.encoder is None:
        raise InputError(
            "this model's topics are its hidden units, which can be merged and hidden but not "
            "split; train it with --readout topics"
        )
    if splits and inputs is None:
        raise InputError(
            "--split, and a higher or automatic --topics, needs the model's documents; "
            "name its corpus or its raw files after the model"
        )
    if inputs is None or model.encoder is None or not (splits or topics < result.topics):
        result = _regrouped(result, _nearest_groups(result, topics, edits.named), [])
    else:
        with _documents_of(model, inputs, keywords) as (corpus, cluster):
            with reading_of(result, corpus, cluster, max(topics, model.topics)) as reading:
                result = _by_documents(result, edits, topics, reading)
            result = with_share_sums(result, corpus, cluster)
            examples = find_examples(result, corpus, cluster) if model.examples else []
        result = replace(result, examples=examples)
    log.info(f"the model had {model.topics} topics, and now has {result.topics}")
    return result


def _by_documents(model: TopicModel, edits: Edits, topics: int, reading: Reading) -> TopicModel:
    """The edits that need documents: splits, and merges after which the topics are refitted."""
    if edits.topics == "auto":
        topics = reading.best_number()
    splitter = Splitter(model, reading)
    for k in edits.split:
        splitter.split(k)
    spared = [*edits.named, *splitter.touched]
    splitter.split_until(topics, spared)
    model = splitter.result()
    if groups := _nearest_groups(model, topics, spared):
        return settled(_regrouped(model, groups, []), [group[0] for group in groups], reading)
    return model


def _regrouped(model: TopicModel, merge: list[list[int]], hide: list[int]) -> TopicModel:
    """A merged topic has the first one's id, the first name, and the best of all the examples."""
    if not (merge or hide):
        return model
    owners, touched = model.grouping.owners.copy(), model.grouping.edited.copy()
    names, examples = dict(model.names), dict(zip(model.ids, model.examples, strict=False))
    former = dict(model.record.get("former_names", {}))  # for a split to give back
    former |= {str(k): names[k] for group in merge for k in group if _is_own(names.get(k), former)}
    for owner, group in [*((group[0], group) for group in merge), (HIDDEN, hide)]:
        parts = np.isin(owners, group)
        owners[parts], touched[parts] = owner, True
        if named := [names[k] for k in group if k in names]:
            names[owner] = named[0]
        found = (example for k in group for example in examples.get(k, ()))
        examples[owner] = sorted(found, key=lambda example: -example["score"])[:EACH]
    record = model.record | {"former_names": former}
    result = replace(model, names=names, record=record).grouped(owners, touched)
    if model.share_sums:
        sums = model.share_sums.regrouped(model.grouping, result.grouping)
        result = replace(result, share_sums=sums)
    return replace(result, examples=[examples[k] for k in result.ids] if model.examples else [])


def _is_own(name: str | None, former: dict[str, str]) -> bool:
    """Whether a name was given to the topic that has it, and not inherited in a merge."""
    return name is not None and name not in former.values()


def _nearest_groups(model: TopicModel, topics: int, spared: list[int]) -> list[list[int]]:
    """The merges that leave this many topics. `spared` ones take no part, if the others suffice."""
    if (excess := model.topics - topics) <= 0:
        return []
    ids = model.ids
    free = np.flatnonzero(~np.isin(ids, spared))
    pairs = joins(model, free if len(free) > excess else None)[:excess]
    groups = joined_groups([[ids[i], ids[j]] for i, j in pairs])
    return [sorted(group, key=lambda k: (k not in model.names, k)) for group in groups]


@contextlib.contextmanager
def _documents_of(
    model: TopicModel, inputs: Inputs, keywords: dict[str, Any]
) -> Iterator[tuple[Corpus, Cluster]]:
    """`inputs` as a corpus, which is a temporary one for raw input, and a cluster to read it."""
    inputs, keywords = adapted(inputs, keywords, len(model.words))
    source, corpus = input_for(model, inputs, keywords, model.reading()), as_corpus(inputs)
    seconds = PASSES * SECONDS_PER_DOCUMENT * model.documents
    with contextlib.ExitStack() as stack:
        folder = None if corpus else stack.enter_context(_scratch(keywords.get("output")))
        cluster = stack.enter_context(connect(Placement.among(keywords), seconds))
        if corpus is None:
            place = locations.join(str(folder), "corpus")
            corpus = write_source(source, place, cluster, bool(model.examples))
        if corpus.documents != model.documents:
            log.warning(
                f"the model was trained on {model.documents:,} documents, but its topics' words "
                f"and shares are now counted in these {corpus.documents:,}"
            )
        yield corpus, cluster


def _scratch(output: Any) -> contextlib.AbstractContextManager[Any]:
    """A folder beside the output: remote workers cannot see this machine's temporary files."""
    return temporary_folder() if output is None else scratch_beside(output, "model")
