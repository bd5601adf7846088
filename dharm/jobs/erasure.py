"""Take deleted or expired documents out of everything in a home but the corpus's shards.

The shards go last, in a compaction. Until then all of this can be worked out and done again, so
the next run finishes what a killed one began.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dharm.corpus.deletion import absent_ids
from dharm.corpus.views import map_shards, showing
from dharm.errors import Overtaken
from dharm.facts import Facts
from dharm.jobs import exports, reports
from dharm.jobs.ledger import catch_up, checkpoints_of, counted_by
from dharm.jobs.redaction import (
    batch_without,
    learnt_terms,
    listed_words,
    renaming,
    schema_without,
    without_words,
)
from dharm.jobs.versions import remove_pruned
from dharm.model.trained import TopicModel
from dharm.parallel.cluster import Cluster
from dharm.store import runs
from dharm.store.corpus import Corpus, change_corpus, redact
from dharm.store.home import Home, Ledger, Version
from dharm.store.known_vectors import Journal
from dharm.store.locations import remove_surely
from dharm.store.model import load_model, read_example_ids, write_model
from dharm.store.runs import Runs
from dharm.store.shards import ShardInfo, read_shard, read_terms
from dharm.store.staging import remove_leftovers, staged
from dharm.text.features import term_keys
from dharm.text.schema import Field
from dharm.training.term_counts import TermCounts, count_terms
from dharm.training.warm.running_counts import advanced, read_term_counts, write_term_counts
from dharm.training.warm.state_map import without_terms


@dataclass(frozen=True)
class Erasure:
    """Erases the `deleted` rows with the terms that only they have, and the `lapsed` rows alone."""

    home: Home
    ledger: Ledger
    corpus: Corpus
    deleted: Runs
    lapsed: Runs
    cluster: Cluster

    def run(self) -> Corpus:
        """Returns the stored corpus, which still has the rows."""
        home, ledger = self.home, self.ledger
        remove_pruned(home, ledger)
        ids = absent_ids(self.corpus, self._ids, self.cluster)
        exports.withdraw_documents(home, self.corpus, ids, self._rows.serials)
        for entry in ledger.stored:
            self._from_version(entry, ledger)
        for place in (home.place("versions", ledger.last + 1), home.corpus):
            remove_leftovers(place)
        remove_leftovers(reports.report_of(home, ledger.last))
        for scratch in (checkpoints_of(home), Journal(home.corpus)):
            scratch.clear()
            remove_surely(scratch.location)  # `clear` passes over failures.
        if self._words:
            reports.redact_summaries(home, partial(without_words, self._words))
            home.change(self._from_names)
            home.redact_old_ledgers()
        corpus = change_corpus(self.corpus.location, self._from_manifest)
        redact(corpus, schema := schema_without(corpus.schema, self._words))
        home.change(self._conclude)
        remove_pruned(home, catch_up(home))  # A round may have stored a version and died.
        return replace(corpus, schema=schema)

    def _from_names(self, ledger: Ledger) -> None:
        ledger.named_for = without_words(self._words, ledger.named_for)

    def _conclude(self, ledger: Ledger) -> None:
        """Count the erasure in the ledger, which voids any version that is still being made.

        A version that was entered meanwhile may hold the documents, so the erasure starts again.
        """
        if ledger.last != self.ledger.last:
            raise Overtaken(f"{self.home.location} has got a new version meanwhile; run this again")
        ledger.erasures += 1

    @cached_property
    def _rows(self) -> Corpus:
        return showing(self.corpus, runs.union(self.deleted, self.lapsed))

    @cached_property
    def _ids(self) -> set[str]:
        parts = self.cluster.map(partial(_ids_of, self.corpus.location), self._rows.shards)
        return {id for ids in parts for id in ids}

    @cached_property
    def _others(self) -> Corpus:
        gone = runs.union(self.corpus.history.deleted, self.deleted)
        return showing(self.corpus, runs.without((0, self.corpus.rows), gone))

    @cached_property
    def _terms(self) -> dict[str, pa.Array]:
        """By field, the terms that only the deleted rows have. A fixed vocabulary stays."""
        corpus, kinds = self.corpus, ["category", "tags"]
        kinds += [] if corpus.schema.fixed_vocabulary else ["words"]
        fields = [field for field in corpus.schema.fields if field.kind in kinds and self.deleted]
        own, cluster = showing(corpus, self.deleted), self.cluster
        return {
            field.name: _absent_from(self._others, field, _all_terms(own, field, cluster), cluster)
            for field in fields
        }

    @cached_property
    def _words(self) -> set[str]:
        """The words to take out of the tokeniser and of all lists: those that no other row has.

        They may be more than the deleted rows' terms. A phrase hides its parts, and a compaction
        may long since have dropped a document's earlier text.
        """
        fields = [field for field in self.corpus.schema.content_fields if field.name in self._terms]
        if not fields:
            return set()
        own = {field.name: self._terms[field.name].to_pylist() for field in fields}
        prefixes = {name: f"{name}:" if len(fields) > 1 else "" for name in own}
        listed = set(listed_words([self.ledger.named_for, reports.summarised_changes(self.home)]))
        known = pa.array([], pa.string())
        for entry in self.ledger.stored:
            model = load_model(self.home.place("versions", entry.version))
            listed.update(listed_words(_word_lists(model)))
            terms = [one.terms for one in model.features.lexicons if one.name in own]
            known = pa.concat_arrays([known, *terms]).unique()
        listed = {w.removeprefix(p) for p in prefixes.values() for w in listed if w.startswith(p)}
        words = pa.array(listed | learnt_terms(self.corpus.schema), pa.string())
        words = words.filter(pc.invert(pc.is_in(words, known)))
        words = pa.concat_arrays([words, *(self._terms[name] for name in own)])
        for field in fields:
            words = _absent_from(self._others, field, words, self.cluster)
        bare = words.to_pylist()
        return {*bare, *(prefixes[name] + word for name in own for word in (*own[name], *bare))}

    def _from_version(self, entry: Version, ledger: Ledger) -> None:
        place = self.home.place("versions", entry.version)
        model, counts = load_model(place), read_term_counts(place)
        gone = runs.common(counted_by(self.home, entry, model.record), self._rows.serials)
        holdout, weighting = model.settings["holdout"], model.features.weighting
        part = count_terms(showing(self.corpus, gone), holdout, weighting, self.cluster)
        left = replace(
            without_terms(model, self._terms).without_examples(self._ids),
            schema=schema_without(model.schema, self._words),
            record=model.record | without_words(self._words, _word_lists(model)),
        )
        before = (model.features, model.schema, model.record)
        is_changed = (left.features, left.schema, left.record) != before
        if gone or is_changed or self._ids & read_example_ids(place):
            erased = runs.union(tuple(model.record.get("erased", ())), gone)
            left = replace(left, record=left.record | {"erased": erased})
            if sums := left.share_sums:  # They count towards the next recount.
                left = replace(
                    left, share_sums=replace(sums, changed=sums.changed + part.documents)
                )
            withdrawn = reports.report_withdrawn(self.home, ledger, entry.version)
            with withdrawn, staged(place, "model", overwrite=True) as content:
                write_model(left, content)
                write_term_counts(advanced(counts, TermCounts({}, 0), part), content)
        remove_leftovers(place)

    def _from_manifest(self, corpus: Corpus) -> Corpus:
        if schema_without(corpus.schema, self._words) != corpus.schema:
            corpus = corpus.with_history(reworded=True)
        rename = renaming(self._ids if corpus.batches.has_texts else ())
        for batch in list(corpus.batches if corpus.batches.has_texts else corpus.batches.listed):
            if (changed := batch_without(batch, rename, self._words)) != batch:
                corpus = corpus.with_batch(changed)
        return corpus


def _ids_of(location: str, shard: ShardInfo) -> list[str]:
    return list(read_shard(location, shard, ()).ids.to_pylist())


def _all_terms(corpus: Corpus, field: Field, cluster: Cluster) -> pa.Array:
    terms, read = pa.array([], pa.string()), partial(_terms_of, corpus.location, field)
    for some in map_shards(read, corpus.shards, cluster, "erasing"):
        terms = pa.concat_arrays([terms, some]).unique()
    return terms


def _absent_from(others: Corpus, field: Field, terms: pa.Array, cluster: Cluster) -> pa.Array:
    is_shared = np.zeros(len(terms), np.bool_)
    find = partial(_has_terms, others.location, field, terms)
    for found in map_shards(find, others.shards, cluster, "erasing"):
        is_shared |= found
    return terms.filter(~is_shared)


def _terms_of(location: str, field: Field, shard: ShardInfo) -> pa.Array:
    return read_terms(location, shard, field.name)


def _has_terms(location: str, field: Field, terms: pa.Array, shard: ShardInfo) -> NDArray[np.bool_]:
    keys = (term_keys(one, field.kind, None) for one in (terms, _terms_of(location, field, shard)))
    return np.asarray(pc.is_in(*keys).to_numpy(zero_copy_only=False))


def _word_lists(model: TopicModel) -> Facts:
    return {key: model.record[key] for key in ("meanings", "changes") if key in model.record}
