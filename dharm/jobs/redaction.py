"""Take erased words and file names out of a home's descriptions: JSON, schemas and batches."""

import re
from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import replace
from typing import Any

import msgspec

from dharm.jobs.inbox import erased_name
from dharm.store.batches import Batch
from dharm.store.corpus import Corpus, change_corpus, redact
from dharm.text.phrases import LINK, Pairs
from dharm.text.schema import Schema


def listed_words(value: Any) -> Iterator[str]:
    """The words in all lists of some JSON."""
    if isinstance(value, dict):
        for one in value.values():
            yield from listed_words(one)
    elif isinstance(value, list):
        for one in value:
            yield from [one] if isinstance(one, str) else listed_words(one)


def without_words(words: Container[str], value: Any) -> Any:
    """Some JSON, with these words taken out of all its lists."""
    if isinstance(value, dict):
        return {key: without_words(words, one) for key, one in value.items()}
    if isinstance(value, list):
        kept = (one for one in value if not (isinstance(one, str) and one in words))
        return [without_words(words, one) for one in kept]
    return value


def learnt_terms(schema: Schema) -> set[str]:
    """The terms that a tokeniser has learnt from the corpus's first documents."""
    own, wordings = schema.tokeniser, dict(schema.tokeniser.wordings)
    phrases = (LINK.join(pair) for pairs in own.phrases for pair in pairs)
    return {*own.forms, *(wordings.get(phrase, phrase) for phrase in phrases)}


def schema_without(schema: Schema, words: set[str]) -> Schema:
    """Without these words, but for the parts of phrases that stay."""
    own, parts, phrases = schema.tokeniser, set[str](), list[Pairs]()
    wordings = dict(own.wordings)

    def is_kept(term: str) -> bool:
        return term in parts or wordings.get(term, term) not in words

    for pairs in reversed(own.phrases):
        phrases.insert(0, tuple(pair for pair in pairs if is_kept(LINK.join(pair))))
        parts.update(*phrases[0])
    tokeniser = replace(
        own,
        forms=tuple(filter(is_kept, own.forms)),
        spellings=tuple(filter(is_kept, own.spellings)),
        phrases=tuple(phrases),
        wordings=tuple(pair for pair in own.wordings if pair[1] not in words),
    )
    return replace(schema, tokeniser=tokeniser)


def renaming(ids: Iterable[str]) -> Callable[[str], str]:
    """A function that hides the paths of the text files with these ids, and keeps other paths.

    An id is a path from some folder, so it matches a path if either ends with the other.
    """
    by_name: dict[str, list[str]] = {}
    for id in ids:
        by_name.setdefault(id.rpartition("/")[2], []).append(f"/{id}")

    def rename(path: str) -> str:
        own = "/" + re.sub(r"^(\.\./|/)*", "", path)
        namesakes = by_name.get(path.rpartition("/")[2], ())
        is_id = any(own.endswith(id) or id.endswith(own) for id in namesakes)
        return erased_name(path) if is_id else path

    return rename


def batch_without(batch: Batch, rename: Callable[[str], str], words: Container[str]) -> Batch:
    note, inputs = batch.note, batch.inputs
    reason = note.reason and " ".join("…" if one in words else one for one in note.reason.split())
    copies = {rename(key): signature for key, signature in note.copies.items()}
    note = msgspec.structs.replace(note, reason=reason, copies=copies)
    if note.texts:
        files = {rename(key): seen for key, seen in note.files.items()}
        note = msgspec.structs.replace(note, files=files)
        inputs = tuple((rename(name), size) for name, size in inputs)
    return replace(batch, inputs=inputs, note=note)


def forget_text_files(corpus: Corpus) -> Corpus:
    """Store a plain corpus without the paths of its deleted one-document files.

    A batch lists such files as one input, which format 1 names after the first of them.
    """

    def lists_texts(name: str) -> bool:
        return bool(re.match(r"\d+ text files from ", name))

    batches = [one for one in corpus.batches if any(lists_texts(name) for name, _ in one.inputs)]
    if not batches:
        return corpus
    rename = renaming(corpus.deleted_ids())

    def edit(newest: Corpus) -> Corpus:
        for batch in batches:
            inputs = tuple((rename(n) if lists_texts(n) else n, size) for n, size in batch.inputs)
            if inputs != batch.inputs:
                newest = newest.with_batch(replace(batch, inputs=inputs))
        return newest

    corpus = change_corpus(corpus.location, edit)
    if corpus.is_laid_out:  # Otherwise nothing was renamed, and old manifests need their schema.
        redact(corpus, corpus.schema)
    return corpus
