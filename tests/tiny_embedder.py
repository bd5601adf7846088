"""A tiny embedding model in ONNX, laid out as on Hugging Face, that knows the planted topics."""

import functools
import json

import numpy as np
import onnx
import onnx.parser
from onnx import numpy_helper

from tests import planted

DIMENSIONS, MOST_TOKENS = 16, 48
TOKENS = ["[UNK]", "[CLS]", "[SEP]", "query", "passage", ":", *planted.WORDS]
GRAPH = f"""
<ir_version: 8, opset_import: ["" : 17]>
tiny (int64[batch, tokens] input_ids, int64[batch, tokens] attention_mask)
    => (float[batch, tokens, {DIMENSIONS}] last_hidden_state)
{{ last_hidden_state = Gather(table, input_ids) }}
"""


@functools.cache
def table(seed=0):
    """A vector for each token. The words of a topic lie near one another."""
    rng = np.random.default_rng(seed)
    centres = rng.normal(size=(planted.TOPICS + 1, DIMENSIONS))
    topics = [planted.topic_of(t) if t in planted.WORDS else planted.TOPICS for t in TOKENS]
    return (centres[topics] + 0.5 * rng.normal(size=(len(TOKENS), DIMENSIONS))).astype(np.float32)


def token_vectors(text, seed=0, most=MOST_TOKENS):
    """What the graph gives for a text whose tokens are set apart by spaces."""
    ids = [TOKENS.index(word) if word in TOKENS else 0 for word in text.split()]
    return table(seed)[[1, *ids[: most - 2], 2]]


def vector(text, seed=0):
    mean = token_vectors(text, seed).mean(axis=0)
    return mean / np.linalg.norm(mean)


def build(folder, seed=0, files=None):
    """Write the model. `files` adds or replaces some, each given as its text or its JSON."""
    model = onnx.parser.parse_model(GRAPH)
    model.graph.initializer.append(numpy_helper.from_array(table(seed), "table"))
    (folder / "onnx").mkdir(parents=True, exist_ok=True)
    onnx.save(model, folder / "onnx/model.onnx")
    vocabulary = {token: number for number, token in enumerate(TOKENS)}
    usual = {
        "tokenizer.json": {
            "version": "1.0",
            "added_tokens": [],
            "pre_tokenizer": {"type": "BertPreTokenizer"},
            "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 1], "sep": ["[SEP]", 2]},
            "model": {
                "type": "WordPiece",
                "vocab": vocabulary,
                "unk_token": "[UNK]",
                "continuing_subword_prefix": "##",
                "max_input_chars_per_word": 100,
            },
        },
        "tokenizer_config.json": {"model_max_length": MOST_TOKENS},
    }
    for name, content in (usual | (files or {})).items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))
    return folder
