"""Turn other libraries' objects into what the readers know: paths, texts or a count matrix."""

import itertools
import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from dharm.corpus.sources import Inputs
from dharm.errors import InputError
from dharm.readers.companions import read_vocabulary
from dharm.readers.frames import Frame, is_table
from dharm.readers.gensim_corpora import holds_bags, read_bags, words_by_id
from dharm.readers.in_memory import is_dask_array, open_array
from dharm.store.corpus import Corpus

Options = dict[str, Any]


def adapted(
    inputs: Inputs, options: Options, columns: int | None = None, drop_beyond: bool = False
) -> tuple[Inputs, Options]:
    """The inputs and their options, in which `vocab` may have changed. Adapting twice is harmless.

    `columns` is the width of a gensim corpus that has no words; `drop_beyond` drops higher ids.
    """
    vocab = options.get("vocab")
    if is_dask_array(inputs):
        inputs = open_array(inputs)
    elif holds_texts(inputs, options):
        inputs = inputs if isinstance(inputs, Frame) else Frame.of(inputs)
    elif is_frame(inputs):
        inputs = inputs if vocab is None else aligned(inputs, word_list(vocab))
        vocab = words_of_frame(inputs) if vocab is None else vocab
        inputs = _counts_of_frame(inputs)
    elif is_stream(inputs):
        vocab = _own_dictionary(inputs) if vocab is None else vocab
        columns = columns if vocab is None else len(word_list(vocab))
        inputs = _read_stream(inputs, columns, drop_beyond)
    if isinstance(vocab, Mapping):
        vocab = words_by_id(vocab)
    return inputs, options if vocab is None else {**options, "vocab": vocab}


def word_list(vocab: Any) -> list[str]:
    """The words of a file, a mapping or a sequence, in the order of their columns."""
    if isinstance(vocab, str | os.PathLike):
        return list(read_vocabulary(os.fspath(vocab)).to_pylist())
    return words_by_id(vocab) if isinstance(vocab, Mapping) else list(map(str, vocab))


def holds_texts(inputs: Inputs, options: Mapping[str, Any] | None = None) -> bool:
    """Whether it is a table or a series of documents. A DataFrame of numbers alone holds counts."""
    names_columns = any((options or {}).get(name) for name in ("text", "tags"))
    return isinstance(inputs, Frame) or (
        is_table(inputs) and (names_columns or not is_frame(inputs))
    )


def is_frame(inputs: Inputs) -> bool:
    """Whether it is a DataFrame of counts, with a column for each word."""
    if not all(hasattr(type(inputs), name) for name in ("columns", "dtypes", "to_numpy")):
        return False
    if all(getattr(dtype, "kind", "O") in "biuf" for dtype in inputs.dtypes):
        return True
    try:
        np.asarray(inputs.head(100).to_numpy(), np.float64)
    except (TypeError, ValueError):
        return False
    return True


def is_stream(inputs: Inputs) -> bool:
    """Whether it is a gensim corpus, or an iterable that may prove to be one."""
    if isinstance(inputs, list | tuple):
        return holds_bags(inputs)
    known = isinstance(inputs, str | bytes | os.PathLike | Corpus | Mapping) or is_table(inputs)
    array = hasattr(inputs, "shape") or hasattr(inputs, "__array__")
    return isinstance(inputs, Iterable) and not (known or array)


def words_of_frame(frame: Any) -> list[str] | None:
    names = list(frame.columns)
    return names if all(isinstance(name, str) for name in names) else None


def aligned(frame: Any, words: list[str]) -> Any:
    """With its columns in the order of `words`. If none is named by one, they go by position."""
    names = words_of_frame(frame) or []
    wanted, known = words[: len(names)], set(words)
    if names == wanted or known.isdisjoint(names):
        return frame
    if sorted(names) != sorted(wanted):
        odd = min(set(names) - known or known - set(names) or names)
        raise InputError(
            f"the DataFrame's columns are not the vocabulary's words, as {odd!r} shows; match "
            "them with reindex(columns=words, fill_value=0), or by position with to_numpy()"
        )
    return frame[wanted]


def _counts_of_frame(frame: Any) -> Any:
    if hasattr(frame, "sparse") and all(dtype.fill_value == 0 for dtype in frame.dtypes):
        return frame.sparse.to_coo()
    try:
        return np.asarray(frame.to_numpy(), np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"a DataFrame must hold counts, with a column for each word ({str(error)[:80]}); "
            "if it holds texts, name their column with text="
        ) from None


def _own_dictionary(corpus: Any) -> Mapping[Any, Any] | None:
    """Some of gensim's corpus classes carry their words."""
    found = (getattr(corpus, name, None) for name in ("id2word", "dictionary"))
    return next((one for one in found if isinstance(one, Mapping) and one), None)


def _read_stream(inputs: Iterable[Any], columns: int | None, drop_beyond: bool) -> Inputs:
    stream = iter(inputs)
    head = list(itertools.islice(stream, 1))
    if head and isinstance(head[0], str | os.PathLike):
        return [*head, *stream]
    return read_bags(itertools.chain(head, stream), columns, drop_beyond)
