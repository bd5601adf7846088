"""Edit a model's topics, and store the result: as a model, or as the live version of a home."""

import datetime as dt
import logging
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np

from dharm.analysis.topics.changes import changes
from dharm.commands.arguments import Inputs
from dharm.commands.edit import edited
from dharm.commands.edit_options import Edits
from dharm.commands.opening import Model, as_model, home_of
from dharm.errors import InputError, Overtaken
from dharm.jobs.ledger import LiveVersion, catch_up, store_version
from dharm.jobs.verdicts import enforce_verdicts
from dharm.model.trained import TopicModel
from dharm.parallel.placement import Placement
from dharm.store.corpus import open_corpus
from dharm.store.home import Home, Version, VersionData
from dharm.store.locations import Location, locate
from dharm.store.model import save_model
from dharm.store.staging import check_output
from dharm.training.warm import lineage

log = logging.getLogger("dharm")


def edit_model(
    model: Model,
    corpus: Inputs | None = None,
    output: Location | None = None,
    *,
    overwrite: bool = False,
    **keywords: Any,
) -> TopicModel:
    """What `dharm.edit` does, without scikit-learn."""
    home = Home.open(location) if (location := home_of(model)) else None
    if home and (output is None or locate(output) == locate(home.location)):
        if corpus is not None:
            raise InputError(f"{home.location} has its own corpus; name no other")
        return _edit_home(home, keywords)
    if output is not None:
        check_output(output, "model", overwrite)
    trained = as_model(model)
    if home and corpus is None:
        corpus = LiveVersion(home, home.ledger()).data
    result = edited(trained, Edits.of(trained, keywords), corpus, keywords | {"output": output})
    result = _with_new_meanings(result, trained)
    if home:
        result = result.without_examples(open_corpus(home.corpus).deleted_ids())
    if output is not None:
        save_model(result, output, overwrite)
    return result


def _with_new_meanings(model: TopicModel, parent: TopicModel) -> TopicModel:
    """The topics that an edit has made are born in this version. It is no round of a job."""
    old, new = parent.grouping, model.grouping
    born, meanings = [model.version] * len(new.owners), lineage.best_words(model)
    then, meant = parent.born, parent.record.get("meanings") or lineage.best_words(parent)
    for k in set(model.ids) & set(parent.ids):
        parts = np.flatnonzero(new.owners == k)
        if np.array_equal(parts, np.flatnonzero(old.owners == k)) and _stay(parts, model, parent):
            born[k], meanings[k] = then[k], meant[k]
    record = {key: value for key, value in model.record.items() if key not in ("round", "changes")}
    return replace(model, record=record | {"born": born, "meanings": meanings})


def _stay(clusters: np.ndarray, model: TopicModel, parent: TopicModel) -> bool:
    if model.axes is None or parent.axes is None:
        return True
    now, then = model.axes.member_directions, parent.axes.member_directions
    return np.array_equal(now[:, clusters], then[:, clusters])


def _edit_home(home: Home, keywords: dict[str, Any]) -> TopicModel:
    with home.between_runs("edit"):
        live = LiveVersion(home, catch_up(home))
        parent, version = live.model, live.ledger.last + 1
        edits = Edits.of(parent, keywords)
        enforce_verdicts(home, Placement.among(keywords))  # A killed run may have left that undone.
        model = edited(parent, edits, live.data, keywords)
        model = _with_new_meanings(replace(model, version=version), parent)
        model = model.without_examples(open_corpus(home.corpus).deleted_ids())
        found = {"documents": {"added": 0, "removed": 0}, **changes(parent, model)}
        entry = _entry(live.ledger.entry(parent.version), model)
        model = replace(model, record=model.record | {"round": entry.to_json(), "changes": found})
        try:
            ledger = store_version(home, live.ledger, model, live.term_counts)
        except Overtaken:
            raise home.busy("edit") from None
        if ledger.live != version:
            raise home.busy("edit")
    log.info(f"version {version} is live, until `dharm rollback`; the next round exports it")
    return model


def _entry(parent: Version, model: TopicModel) -> Version:
    """It has its parent's data and settings, so that no round trains on them again."""
    return msgspec.structs.replace(
        parent,
        version=model.version,
        parent=parent.version,
        time=dt.datetime.now(dt.UTC).isoformat(timespec="seconds"),
        data=VersionData(parent.data.corpus, parent.data.documents, added=0, removed=0),
        afresh=False,
        seconds=0.0,
        status="promoted",
        reasons=[],
        scores=[],
        topics=model.topics,
        overtaken=False,
    )
