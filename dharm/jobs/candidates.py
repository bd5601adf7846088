"""Decide whether a job needs a new version, and train and judge that candidate."""

import dataclasses
import datetime as dt
import logging
import time
from dataclasses import dataclass, replace

import numpy as np

from dharm import tuning
from dharm.analysis.topics.changes import changes
from dharm.corpus.views import (
    Change,
    change_between,
    newest,
    sample,
    view,
    within,
)
from dharm.errors import DivergenceError
from dharm.jobs import gate
from dharm.jobs.file import Job
from dharm.jobs.ledger import LiveVersion, checkpoints_of, data_of, enter_failure, store_version
from dharm.model.share_sums import ShareSums
from dharm.model.trained import TopicModel
from dharm.parallel.cluster import Cluster, connect
from dharm.store.arrays import checksum_of
from dharm.store.corpus import Batch, Corpus
from dharm.store.home import Home, Ledger, Version, VersionData
from dharm.training.checkpoints import Checkpointer, identity
from dharm.training.defaults import estimate_work
from dharm.training.editing import with_topics_of
from dharm.training.examples import find_examples
from dharm.training.fit import Fitted, fit
from dharm.training.progress import open_progress
from dharm.training.share_sums import sums_of_corpus, with_carried_sums, with_share_sums
from dharm.training.warm import lineage
from dharm.training.warm.selection import Parent

log = logging.getLogger("dharm")

# Weights that were trained with another value of one of these are of no use as a start.
STRUCTURAL = (
    "topics", "preset", "counts", "scale", "potentials", "pin_last", "readout", "predict",
    "holdout", "units", "matching",
)  # fmt: skip


def in_window(corpus: Corpus, job: Job) -> Corpus:
    """The documents to train on. A span of time ends at the newest batch, and not at present."""
    days, window = job.retrain.window_days, job.retrain.window
    if days is None:
        return newest(corpus, int(window)) if window else corpus
    if not corpus.shards:
        return corpus
    (last,) = corpus.batches.holding((corpus.serials[-1] - 1, corpus.serials[-1]))
    first = corpus.batches.first_since(last.note.time - days * 86_400) or last
    return within(corpus, (first.first, corpus.rows))


def is_due(home: Home, ledger: Ledger, data: Corpus, job: Job) -> bool:
    """Whether to train: not if the live or the last version had just this data and settings."""
    if not data.shards or not ledger.versions:
        return bool(data.shards)

    def had_this_data(entry: Version) -> bool:
        is_as_many = entry.data.documents == data.documents
        return is_as_many and data_of(home, entry).serials == data.serials

    def was_this_attempt(entry: Version) -> bool:
        return had_this_data(entry) and entry.attempt == _attempt(data_of(home, entry), job)

    last, live = ledger.versions[-1], ledger.entry(ledger.live) if ledger.live else None
    if live and was_this_attempt(live):
        return False
    admitted = (batch.note.admitted for batch in data.batches.listed if _is_accepted(batch))
    is_overruled = max(admitted, default=0) > last.data.corpus
    if last.overtaken or is_overruled or (last.reasons and job.retrain.tolerance > last.tolerance):
        return True
    if live and had_this_data(live):
        return last.settings != _settings(job) and not was_this_attempt(last)
    return not was_this_attempt(last)


def _is_accepted(batch: Batch) -> bool:
    return batch.state == "in" and batch.note.accepted


def _settings(job: Job) -> str:
    return checksum_of([dataclasses.asdict(job.train), job.retrain.max_topics])


def _attempt(data: Corpus, job: Job) -> str:
    return checksum_of([identity(data, job.train), job.retrain.max_topics])


@dataclass(frozen=True)
class Candidate:
    """A job's next version, to be trained on `data`."""

    job: Job
    home: Home
    ledger: Ledger
    data: Corpus
    refit: bool

    @property
    def version(self) -> int:
        return self.ledger.last + 1

    def make(self, parent: LiveVersion | None) -> Ledger:
        """Train, judge and store it. Returns the ledger with this version in it."""
        live = parent.model if parent else None
        change = change_between(parent.data if parent else view(self.data, []), self.data)
        afresh = live is None or self._needs_fresh_fit(live, change)
        rounds, changed = live.record.get("since_renewal", (0, 0)) if live else (0, 0)
        rounds, changed = rounds + 1, changed + sum(self._counts(change).values())
        tuned = tuning.warm_start
        is_stale = (
            rounds >= tuned.renewal_rounds and changed >= tuned.renewal_share * self.data.documents
        )
        # A renewal that fails is no batch's fault, so an ordinary warm start follows it.
        for renewing in (True, False) if is_stale and not afresh else (False,):
            entry = self._entry(change, afresh)
            try:
                model, counts = self._judged(entry, parent, change, renewing)
            except DivergenceError as error:
                if not renewing:
                    return enter_failure(self.home, entry, str(error))
            if entry.status == "promoted":
                break
        since = [0, 0] if afresh or is_stale else [rounds, changed]
        record = model.record | {"round": entry.to_json(), "since_renewal": since}
        ledger = store_version(self.home, self.ledger, replace(model, record=record), counts)
        checkpoints_of(self.home).clear()
        return ledger

    def _judged(
        self, entry: Version, parent: LiveVersion | None, change: Change, renewing: bool
    ) -> Fitted:
        """Train a model, and complete the entry with its verdict."""
        live, reads_all = parent.model if parent else None, entry.afresh or renewing
        with connect(self.job.placement, *self._work(change, reads_all)) as cluster:
            started = time.monotonic()
            model, counts = self._train(parent, entry.afresh, renewing, cluster)
            entry.seconds = round(time.monotonic() - started, 3)
            # These come first, as they share a table that `model` keeps once it has made it.
            examples = find_examples(model, self._examined(change, reads_all), cluster)
            added = sums_of_corpus(model, change.added, cluster) if live else None
            if live and not reads_all:
                model = with_carried_sums(model, live, self.data, change, cluster)
            else:
                model = with_share_sums(model, self.data, cluster)
            model = self._with_lineage(model, live, change, added)
            self._judge(entry, model, live, change, cluster)
        return Fitted(replace(model, examples=examples), counts)

    def _examined(self, change: Change, reads_all: bool) -> Corpus:
        """Where examples are sought. A warm start looks at about as many as it visited."""
        count = max(change.added.documents, tuning.warm_start.least_replayed)
        return self.data if reads_all else sample(self.data, count, np.random.default_rng(0))

    def _work(self, change: Change, reads_all: bool) -> tuple[float, int]:
        changed = change.added.documents + change.removed.documents
        read = self.data.documents if reads_all else 2 * changed
        entries = read * self.data.entries / self.data.documents
        return estimate_work(max(read, 1), entries, self.job.train)

    def _counts(self, change: Change) -> dict[str, int]:
        """Those that were erased count as removed, though they can no longer be read."""
        before = self.ledger.entry(self.ledger.live).data.documents if self.ledger.live else 0
        return {"added": change.added.documents, "removed": before - change.kept.documents}

    def _entry(self, change: Change, afresh: bool) -> Version:
        return Version(
            version=self.version,
            parent=self.ledger.live,
            time=dt.datetime.now(dt.UTC).isoformat(timespec="seconds"),
            attempt=_attempt(self.data, self.job),
            settings=_settings(self.job),
            data=VersionData(self.data.version, self.data.documents, **self._counts(change)),
            afresh=afresh,
            tolerance=self.job.retrain.tolerance,
        )

    def _changed_options(self, live: TopicModel) -> list[str]:
        then, now = live.record["asked"]["options"], identity(self.data, self.job.train)["options"]
        return [name for name in STRUCTURAL if then.get(name) != now.get(name)]

    def _needs_fresh_fit(self, live: TopicModel, change: Change) -> bool:
        if changed := self._changed_options(live):
            log.info(f"[train] {changed[0]} has changed, so the model is fitted afresh")
        outgrown = change.added.documents > tuning.warm_start.outgrown * change.kept.documents
        # A corpus that was too small for the topics asked for gets more whenever it has doubled.
        chosen, asked = live.record.get("topics_chosen"), self.job.train.topics
        if chosen and asked != "auto" and live.topics < asked:
            outgrown |= self.data.documents >= 2 * chosen["documents"]
        return self.refit or bool(changed) or outgrown

    def _train(
        self, live: LiveVersion | None, afresh: bool, renewing: bool, cluster: Cluster
    ) -> Fitted:
        job, settings, parent = self.job, self.job.train, None
        asked = identity(self.data, settings) | {"from": [self.ledger.live, afresh, renewing]}
        every = job.run.checkpoint_every
        checkpointer = Checkpointer(checkpoints_of(self.home), asked, every, automatic=True)
        if live and not afresh:
            grouping = live.model.grouping  # Edits must not use up the room for new themes.
            most = job.retrain.max_topics or 2 * settings.likely_topics + int(grouping.edited.sum())
            spare = len(grouping.owners) - live.model.topics
            parent = Parent(live.model, live.term_counts, live.data, most + spare, renewing)
        elif live and self._keeps_its_number(live.model):
            settings = replace(settings, topics=live.model.ungrouped().topics)  # with those it grew
        with open_progress(job.run.log) as progress:
            model, counts = fit(self.data, settings, cluster, checkpointer, progress, parent)
            progress.ended(checkpointer.seconds)
        if live and afresh:
            model = with_topics_of(live.model, model, self.data, cluster)
        return Fitted(model, counts)

    def _keeps_its_number(self, live: TopicModel) -> bool:
        """Of topics, in a fresh fit. One that the data decided is decided again, unless edited."""
        is_open = "topics_chosen" in live.record and not live.clusters
        return "topics" not in self._changed_options(live) and not is_open

    def _with_lineage(
        self, model: TopicModel, live: TopicModel | None, change: Change, added: ShareSums | None
    ) -> TopicModel:
        """The model with its number, its topics' ages and names, and a record of what changed."""
        if live is None:
            born = [self.version] * model.topics
            return replace(model, version=self.version, record=model.record | {"born": born})
        model = lineage.as_successor(model, live, self.version, self.ledger.named_for)
        found = changes(live, model, added)
        record = model.record | {"changes": {"documents": self._counts(change), **found}}
        return replace(model, record=record)

    def _judge(
        self,
        entry: Version,
        model: TopicModel,
        live: TopicModel | None,
        change: Change,
        cluster: Cluster,
    ) -> None:
        """Complete the entry with the gate's verdict."""
        tolerance = self.job.retrain.tolerance
        scores = gate.judge(live, model, change, tolerance, cluster) if live else []
        reasons = gate.reasons(scores)
        is_same = live and live.record["asked"]["options"] == model.record["asked"]["options"]
        if live and not scores:
            log.warning("too few documents are held out for the candidate to be judged")
            if not is_same:
                reasons.append(
                    "its settings have changed, and too few documents are held out to judge it"
                )
        if is_same and self._has_only_accepted(change):
            reasons = []  # The owner has overruled the gate.
        entry.status = "held back" if reasons else "promoted"
        entry.reasons, entry.scores, entry.stored = reasons, scores, True
        entry.topics, entry.words = model.topics, len(model.words)
        entry.gain = model.record["gain"]

    def _has_only_accepted(self, change: Change) -> bool:
        batches = self.data.batches.holding(change.added.serials)
        return bool(batches) and all(map(_is_accepted, batches))
