"""Documents in memory, ready for queries."""

import functools
import logging
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dharm import tuning
from dharm.analysis.conditions import Filter, Mask
from dharm.analysis.search.embeddings import EmbeddedDocuments, as_bytes
from dharm.analysis.search.indexing import Segment
from dharm.analysis.search.postings import WordIndex, WordQuery
from dharm.analysis.search.queries import TextQuery, topic_code
from dharm.analysis.search.ranking import Cosine, DocumentVectors, Hit, WordScores, rank
from dharm.analysis.search.topic_space import TopicSpace, spans
from dharm.analysis.topics.description import names_or_labels
from dharm.analysis.topics.top_rows import row_chunks
from dharm.errors import InputError
from dharm.kernels.rows import Floats
from dharm.model.trained import TopicModel
from dharm.model.vectors import unit
from dharm.text.counting import stacked_counts
from dharm.text.documents import Counts, encodable
from dharm.text.schema import LANGUAGE, column_key
from dharm.text.stemming import stems_of

log = logging.getLogger("dharm")

SHARED_WORDS = 5  # So many are named of those that a hit shares with an example document.
_FILTERS_KEPT = 16


class SearchedDocuments:
    """The visible documents of all segments. `match` is "both", "words" or "topics" throughout.

    Where the number of documents is known, their directions and vectors are never held twice.
    """

    def __init__(
        self, model: TopicModel, segments: Iterable[Segment], documents: int | None
    ) -> None:
        if documents is None:
            segments = list(segments)
            documents = sum(len(segment.ids) for segment in segments)
        self._model, self._space = model, TopicSpace(model.coder())
        self._compared = TopicSpace(self._space.coder.for_comparing())
        self._directions = np.zeros((documents, self._space.units), np.float32)
        wing = model.layout.wing
        self._vectors = np.zeros((documents, wing.states if wing else 0), np.int8)
        kept, postings, span = [], [], slice(0, 0)
        for segment in segments:
            span = slice(span.stop, span.stop + len(segment.ids))
            if segment.directions is not None:
                self._directions[span] = segment.directions
            if segment.vectors is not None:
                self._vectors[span] = segment.vectors
            postings += [segment.postings] if segment.postings else []
            kept.append(segment._replace(postings=None, directions=None, vectors=None))
        self._words = WordIndex(postings)
        self._ids = pa.chunked_array([segment.ids for segment in kept], pa.string())
        self._snippets = pa.chunked_array([segment.snippets for segment in kept], pa.string())
        self._attributes = [segment.attributes for segment in kept]
        self._allowed = functools.lru_cache(_FILTERS_KEPT)(self._passing)

    def by_text(self, text: TextQuery, match: str, wanted: Filter, top: int) -> list[Hit]:
        """Without vectors, words lead: topics reorder their hits, and add others after them."""
        allowed, tuned = self._allowed(wanted), tuning.search
        query = None if match == "topics" else self._words.query(text.stems)
        has_topics = match != "words" and text.direction.any()
        if not has_topics and not (query and query.words):
            log.warning(f"nothing is found: {_why_nothing(text, match)}")
            return []
        embedded = self._embedded if match == "both" and text.vector is not None else None
        scores = self._scores(query, None if embedded else allowed)
        code = _code(self._space, text.direction * has_topics)
        cosines = []
        if scores is None:
            cosines.append(Cosine(self._codes, _code(self._compared, text.direction)))
        elif has_topics:
            fed = scores.leading(tuned.feedback_documents)
            examples = self._directions[fed], scores.values[fed]
            moved = self._space.whitened_query(text.direction, *examples)
            cosines.append(Cosine(self._whitened, moved, tuned.topics_for_text))
        if embedded and query and scores and text.vector is not None:
            # A text in another language than the documents may share a word with them by chance.
            words = scores.shares() * np.float32(len(query.words) / max(len(text.stems), 1))
            found = embedded.rank(text.vector, words, cosines, allowed, top)
        else:
            found = rank(scores, cosines, allowed, top, words_first=True)
        return self._hits(*found, query, code)

    def like(self, id: str, match: str, wanted: Filter, top: int) -> list[Hit]:
        """The nearest documents that have another id. Topics lead; words and vectors refine."""
        rows, allowed = self._rows_of(id), self._allowed(wanted)
        others = np.ones(len(self._ids), np.bool_)
        others[rows] = False
        allowed = others if allowed is None else others & allowed
        if len(rows) > 1:
            log.warning(f"{len(rows):,} documents have the id {id!r}; searching with the first")
        query = None if match == "topics" else self._words.query_like(rows[0])
        direction = self._directions[rows[0]] * (match != "words")
        code, compared = _code(self._space, direction), _code(self._compared, direction)
        if not code.any() and not (query and query.words):
            log.warning(f"document {id!r} has no word to search by, so nothing is like it")
            return []
        weight = tuning.search.topics_for_example
        cosines = [Cosine(self._codes, compared, weight)] if code.any() else []
        embedded = self._embedded if match == "both" else None
        scores = self._scores(query, others if embedded else allowed)
        if embedded and scores:
            found = embedded.rank(embedded.of(rows)[0], scores.shares(), cosines, allowed, top)
        else:
            found = rank(scores, cosines, allowed, top)
        hits = self._hits(*found, query, code)
        for hit in hits:
            hit["words"] = [self._spellings.get(stem, stem) for stem in hit["words"][:SHARED_WORDS]]
        return hits

    def of_topic(self, topic: str, wanted: Filter, top: int) -> list[Hit]:
        code = topic_code(self._model, topic)
        own = self._space.topic_codes(self._directions, int(code.argmax()))
        part = np.float32(np.sqrt(self._compared.coder.columns / len(code)))  # of a code's length
        cosine = Cosine(DocumentVectors(own, self._codes.scales * part), np.ones(1, np.float32))
        found = rank(None, [cosine], self._allowed(wanted), top)
        return self._hits(*found, None, code)

    @functools.cached_property
    def _embedded(self) -> EmbeddedDocuments | None:
        """The documents' vectors, if any has one. A missing one is predicted from its words."""
        if not self._vectors.any():
            return None
        missing = np.flatnonzero(~self._vectors.any(axis=1))
        for rows in (missing[span] for span in spans(len(missing))):
            self._vectors[rows] = as_bytes(self._space.expected_vectors(self._directions[rows]))
        languages = None
        for name in (name for name in self._attributes[0] if column_key(name) == LANGUAGE):
            given = self._attribute(name)
            languages = np.full(len(self._ids), -1, np.int32)
            languages[given.rows] = given.indices
        return EmbeddedDocuments(self._vectors, languages, self._model.layout.lead)

    @functools.cached_property
    def _codes(self) -> DocumentVectors:
        if not self._directions.any():
            log.warning("no document has a word that the model knows, so topics find nothing")
        return self._compared.code_rows(self._directions)

    @functools.cached_property
    def _whitened(self) -> DocumentVectors:
        return self._space.whitened_rows(self._directions)

    @functools.cached_property
    def _labels(self) -> list[str]:
        return names_or_labels(self._model)

    @functools.cached_property
    def _spellings(self) -> dict[str, str]:
        """For each stem, the commonest of the model's words that have it."""
        model = self._model
        words = model.words.take(np.argsort(model.layout.blocks[model.main].frequency)).to_pylist()
        return dict(zip(stems_of(words, model.schema.tokeniser.languages), words, strict=True))

    def _attribute(self, name: str) -> Counts:
        parts = [some[name] for some in self._attributes]
        return stacked_counts(parts or [Counts.of_texts(pa.array([], pa.string()))])

    def _scores(self, query: WordQuery | None, allowed: Mask | None) -> WordScores | None:
        if query is None:
            return None
        scores = self._words.scores(query)
        return WordScores(scores if allowed is None else np.multiply(scores, allowed, out=scores))

    def _passing(self, wanted: Filter) -> Mask | None:
        """The documents that meet the conditions, or None if there are no conditions."""
        if not wanted.conditions:
            return None
        fields = {n: self._attribute(n) for n in wanted.fields}
        wanted.check(lambda name: [fields[name].terms])
        if not (mask := wanted.mask(fields, len(self._ids))).any():
            log.warning("no document meets all the conditions of --where")
        return mask

    def _rows_of(self, id: str) -> NDArray[np.intp]:
        if not len(self._ids):
            raise InputError(f"--like: no document has the id {id!r}; there are no documents")
        wanted = encodable(id)  # A command line may hold any bytes.
        rows = pc.indices_nonzero(pc.equal(self._ids, wanted)).to_numpy().astype(np.intp)
        if not len(rows):
            first = ", ".join(map(repr, self._ids[:3].to_pylist()))
            raise InputError(f"--like: no document has the id {id!r}; the first ids are {first}")
        return rows

    def _hits(
        self, rows: NDArray[np.intp], scores: list[float], query: WordQuery | None, code: Floats
    ) -> list[Hit]:
        words = self._words.matches(query, rows) if query else [[] for _ in rows]
        columns, topics = [], self._model.ids
        for some in row_chunks(len(rows), len(code)):
            shared = self._space.codes(self._directions[rows[some]]) * np.maximum(code, 0)
            columns += np.where(shared.max(axis=1) > 0, shared.argmax(axis=1), -1).tolist()
        return [
            {
                "id": self._ids[row].as_py(),
                "score": score,
                "snippet": self._snippets[row].as_py(),
                "words": own,
                "topic": None if column < 0 else topics[column],
                "label": None if column < 0 else self._labels[column],
            }
            for row, score, own, column in zip(rows.tolist(), scores, words, columns, strict=True)
        ]


def _code(space: TopicSpace, direction: Floats) -> Floats:
    return unit(space.codes(direction[None]))[0]


def _why_nothing(text: TextQuery, match: str) -> str:
    if not text.stems:
        return "stop words are not kept, nor numbers without --digits, so the query has no word"
    if match == "topics":
        return "the model knows no word of the query; without --match, rare words are found too"
    return "no document has a word of the query in its text; for an author or a label, use --where"
