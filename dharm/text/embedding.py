"""Run an embedding model on texts.

Each text is run alone, on one thread. Padding, a batch's shape and threads all change how sums are
rounded, and a document's vector must not depend on its neighbours or on the workers.
"""

import functools
import json
import threading
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from dharm.errors import DharmError
from dharm.text.embedder import Embedder, EmbedderError, library
from dharm.text.embedder_files import folder_of

Vector = NDArray[np.float32]
Encoder = Callable[[str, str], Vector]  # from a prompt and a text

_LONGEST_TOKEN = 32  # characters, as a generous bound on a text's mean
_POOLINGS: dict[str, Callable[[NDArray[np.float32]], Vector]] = {
    "mean": lambda tokens: tokens.mean(axis=0),
    "max": lambda tokens: tokens.max(axis=0),
    "cls": lambda tokens: tokens[0],
    "lasttoken": lambda tokens: tokens[-1],
}
_TORCH = threading.Lock()  # Its number of threads is global, and a worker may have several tasks.


def readable_part(embedder: Embedder, text: str) -> str:
    """The text with single spaces, less what lies far beyond the model's limit."""
    return " ".join(text.split())[: _LONGEST_TOKEN * embedder.most_tokens]


def embed(embedder: Embedder, texts: Sequence[str], as_queries: bool = False) -> list[Vector]:
    """A vector of length 1 for each text. Without any text, the model is not even loaded."""
    prompt, vectors = embedder.query_prompt if as_queries else embedder.document_prompt, []
    for text in texts:
        try:
            vector = _encoder(embedder)(prompt, readable_part(embedder, text)).astype(np.float64)
            if vector.ndim != 1 or not np.isfinite(vector).all():
                raise ValueError("it gives no vector of finite numbers")
        except (DharmError, MemoryError):
            raise
        except Exception as error:  # The runtimes' errors share no class.
            raise EmbedderError(
                f"{embedder} cannot be run ({str(error)[:200]}); "
                "choose another model, or give its vectors with --vectors"
            ) from error
        vectors.append((vector / (np.sqrt(np.square(vector).sum()) or 1)).astype(np.float32))
    return vectors


@functools.lru_cache(maxsize=1)
def _encoder(embedder: Embedder) -> Encoder:
    return (_by_onnx if embedder.pooling else _by_torch)(embedder, folder_of(embedder))


def _by_onnx(embedder: Embedder, folder: Path) -> Encoder:
    runtime = library("onnxruntime")
    runtime.disable_telemetry_events()
    options = runtime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    graph = str(folder / embedder.files[0])
    session = runtime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    wanted = {one.name for one in session.get_inputs()}
    outputs = [one.name for one in session.get_outputs()]
    output = "sentence_embedding" if "sentence_embedding" in outputs else outputs[0]
    tokenise, pool = _tokeniser(folder, embedder.most_tokens), _POOLINGS[str(embedder.pooling)]

    def encode(prompt: str, text: str) -> Vector:
        text = prompt + text
        ids = np.array([tokenise(text.lower() if embedder.lower_case else text)], np.int64)
        inputs = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
            "position_ids": np.arange(ids.size, dtype=np.int64)[None],
        }
        result = session.run([output], {k: v for k, v in inputs.items() if k in wanted})[0][0]
        return pool(result) if result.ndim == 2 else result

    return encode


def _tokeniser(folder: Path, most_tokens: int) -> Callable[[str], Sequence[int]]:
    """The file's own padding and cut are whatever its exporter last used, so they are replaced."""
    cut = {"max_length": most_tokens, "direction": "Right", "strategy": "LongestFirst", "stride": 0}
    own = json.loads((folder / "tokenizer.json").read_bytes())
    settings = json.dumps(own | {"truncation": cut, "padding": None})
    tokeniser = library("tokenizers").Tokenizer.from_str(settings)
    if hasattr(tokeniser, "compile"):  # From version 1, which not all of its users allow yet.
        tokeniser = tokeniser.compile()
    return lambda text: tokeniser.encode(text).ids


def _by_torch(embedder: Embedder, folder: Path) -> Encoder:
    load, torch = library("sentence_transformers").SentenceTransformer, library("torch")
    library("transformers").logging.disable_progress_bar()
    model = load(str(folder), device="cpu", trust_remote_code=False, local_files_only=True)

    def encode(prompt: str, text: str) -> Vector:
        with _TORCH:
            threads = torch.get_num_threads()
            torch.set_num_threads(1)
            try:
                return np.asarray(model.encode(text, prompt=prompt, show_progress_bar=False))
            finally:
                torch.set_num_threads(threads)

    return encode
