"""Turn what a user asks for (a text, a topic or a word) into the model's terms."""

import difflib

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dharm.corpus.sources import documents_from_texts
from dharm.errors import InputError
from dharm.kernels.rows import Floats, Minibatch
from dharm.model.trained import TopicModel
from dharm.model.vectors import unit
from dharm.text.documents import encodable


def text_code(model: TopicModel, text: str) -> Floats:
    """(topics,) the text's code at length 1, or zeros if the model knows none of its words."""
    return unit(model.coder()(_batch_of(model, text)))[0]


def topic_code(model: TopicModel, topic: str) -> Floats:
    """(topics,) the code of a document that is about nothing but the topic with this id or name."""
    code = np.zeros(model.topics, np.float32)
    code[model.ids.index(model.topic_id(topic, "--topic"))] = 1
    return code


def _batch_of(model: TopicModel, text: str) -> Minibatch:
    return model.features.batch(documents_from_texts([text], model.reading(()), model.words))


def word_states(model: TopicModel, word: str) -> NDArray[np.integer]:
    """The states of the word as it is spelt, or else as the model's tokeniser reads it."""
    word = encodable(word)
    states = model.features.lexicons[model.main].states(pa.array([word]))
    if states[0] < 0:
        states = _batch_of(model, word)[model.main].indices - model.layout.blocks[model.main].start
    if not len(states):
        similar = model.words.filter(pc.starts_with(model.words, word[:2].lower())).to_pylist()
        close = difflib.get_close_matches(word.lower(), similar, n=1, cutoff=0.75)
        hint = f"did you mean {close[0]!r}?" if close else "it leaves out stop words and rare words"
        raise InputError(f"--word: the model does not know {word!r}; {hint}")
    return states
