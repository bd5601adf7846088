"""Find an embedding model's files, in a folder or on Hugging Face, and read how it is to be run."""

import contextlib
import json
import logging
import os
import re
import typing
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import xxhash

from dharm.text.embedder import Embedder, EmbedderError, Pooling, library

log = logging.getLogger("dharm")

FOLDER_VARIABLE = "DHARM_EMBEDDER"  # names this machine's copy of a recorded embedder

_SETTINGS = ("*.json", "[0-9]_*/*.json")
_VOCABULARIES = ("vocab.txt", "merges.txt", "*.model")
# In order of preference. A quantised graph is faster, but its vectors are only near the model's.
_GRAPHS = ("onnx/model.onnx", "model.onnx", "onnx/model_quantized.onnx", "model_quantized.onnx")
_WEIGHTS = ("model*.safetensors", "pytorch_model*.bin")
# Of sentence-transformers' modules, these need no more than a graph, and these no foreign code.
_PLAIN_MODULES = {"Transformer", "Pooling", "Normalize"}
_KNOWN_MODULES = _PLAIN_MODULES | {"Dense", "LayerNorm", "StaticEmbedding"}
# For queries and for documents. The families E5 and Nomic state theirs only in the model card.
_CARD_PROMPTS = (("query: ", "passage: "), ("search_query: ", "search_document: "))
_USUAL_TOKENS = 512


def find_embedder(name: str) -> Embedder:
    """The embedder in a folder, or on Hugging Face as NAME or NAME@REVISION, which is fetched."""
    repository = _Repository.named(name)
    settings = repository.fetch(*_SETTINGS)
    query_prompt, document_prompt = _prompts(repository)
    pooling = _pooling(repository, has_prompts=bool(query_prompt or document_prompt))
    graphs = (repository.fetch(graph, graph + "?data") for graph in _GRAPHS)
    if pooling and "tokenizer.json" in settings and (graph := next(filter(None, graphs), None)):
        files = [*graph, "tokenizer.json"]
    else:
        library("sentence_transformers")  # Before a large download.
        found = (repository.fetch(pattern, "[0-9]_*/" + pattern) for pattern in _WEIGHTS)
        if not (weights := next(filter(None, found), None)):
            raise EmbedderError(f"--embed: {name} holds no embedding model's weights; check it")
        files, pooling = [*weights, *settings, *repository.fetch(*_VOCABULARIES)], None
    return Embedder(
        name=repository.name,
        revision=repository.revision,
        files=tuple(files),
        checksum=_checksum(repository.folder, files),
        size=sum((repository.folder / file).stat().st_size for file in files),
        pooling=pooling,
        most_tokens=_most_tokens(repository),
        lower_case=bool(repository.json("sentence_bert_config.json").get("do_lower_case")),
        document_prompt=document_prompt,
        query_prompt=query_prompt,
    )


def same_embedder(stored: Embedder | None, name: str | None, owner: str) -> Embedder | None:
    """The `stored` embedder of `owner`, if --embed names it, a copy of it, or nothing."""
    if name is None or (stored and name in (stored.name, f"{stored.name}@{stored.revision}")):
        return stored
    if stored and (named := find_embedder(name)).is_same_as(stored):
        return named
    raise EmbedderError(
        f"--embed differs from what {owner} was made with ({stored or 'no embedder'}); "
        "leave it out to go on in the same way, or choose a new output"
    )


def folder_of(embedder: Embedder) -> Path:
    """Where this machine has exactly the recorded files. A recorded revision is fetched."""
    copy = os.environ.get(FOLDER_VARIABLE)
    folder = Path(copy or embedder.name).expanduser()
    if embedder.revision and not copy:
        download = library("huggingface_hub").hf_hub_download
        with _hub_errors(embedder.name):
            paths = [download(embedder.name, f, revision=embedder.revision) for f in embedder.files]
        folder = Path(paths[0].removesuffix(os.path.normpath(embedder.files[0])))
    is_whole = all((folder / file).is_file() for file in embedder.files)
    if not is_whole or _checksum(folder, embedder.files) != embedder.checksum:
        raise EmbedderError(
            f"the vectors come from {embedder}, and {folder} "
            f"{'holds another model' if is_whole else 'lacks its files'}; "
            f"put them back, or set {FOLDER_VARIABLE} to a folder that has them"
        )
    return folder


@dataclass(frozen=True)
class _Repository:
    """A model's folder, which for one on Hugging Face holds only what has been fetched."""

    name: str
    revision: str | None
    folder: Path

    @classmethod
    def named(cls, name: str) -> "_Repository":
        if name and (folder := Path(name).expanduser().absolute()).is_dir():
            return cls(str(folder), None, folder)
        name, _, revision = name.partition("@")
        if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name):
            raise EmbedderError(
                f"--embed: there is no folder {name!r}; name a model's folder, "
                "or one on Hugging Face such as Xenova/all-MiniLM-L6-v2"
            )
        log.info(f"fetching {name} from Hugging Face, unless it is cached")
        folder = _snapshot(name, revision or None, ["README.md", *_SETTINGS])
        return cls(name, folder.name, folder)

    def fetch(self, *patterns: str) -> list[str]:
        """The files that match."""
        if self.revision:
            _snapshot(self.name, self.revision, list(patterns))
        paths = (path for pattern in patterns for path in sorted(self.folder.glob(pattern)))
        return [path.relative_to(self.folder).as_posix() for path in paths]

    def text(self, file: str) -> str:
        path = self.folder / file
        return path.read_text("utf-8", "replace") if path.is_file() else ""

    def json(self, file: str) -> Any:
        try:
            return json.loads(self.text(file) or "{}")
        except ValueError as error:
            raise EmbedderError(f"{self.folder / file} is damaged ({error}); replace it") from None


def _snapshot(name: str, revision: str | None, patterns: list[str]) -> Path:
    """Quietly: the hub would draw a bar for cached files, and warn of each pattern that fails."""
    hub, chatter = library("huggingface_hub"), logging.getLogger("huggingface_hub")
    level = chatter.level
    chatter.setLevel(logging.ERROR)
    try:
        with _hub_errors(name), library("huggingface_hub.utils").disable_progress_bars():
            return Path(hub.snapshot_download(name, revision=revision, allow_patterns=patterns))
    finally:
        chatter.setLevel(level)


@contextlib.contextmanager
def _hub_errors(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Their classes change with the hub's HTTP library.
        cause = " ".join(str(error).split())[:200]
        raise EmbedderError(
            f"{name} is no folder, and cannot be fetched from Hugging Face ({cause}); check the "
            f"name. Without internet, name a copy's folder with --embed or {FOLDER_VARIABLE}"
        ) from error


def _pooling(repository: _Repository, has_prompts: bool) -> Pooling | None:
    """How the tokens' vectors become one. None if only sentence-transformers can do it."""
    folders = {}
    for module in repository.json("modules.json"):
        kind = module["type"].rpartition(".")[2]
        if not module["type"].startswith("sentence_transformers.") or kind not in _KNOWN_MODULES:
            raise EmbedderError(
                f"--embed: {repository.name} needs the code of {module['type']}, which dharm "
                "does not run; choose another model, or give its vectors with --vectors"
            )
        folders[kind] = module["path"]
    config = repository.json(f"{folders.get('Pooling', '1_Pooling')}/config.json")
    modes = [config["pooling_mode"]] if "pooling_mode" in config else []
    flags = (key for key, value in config.items() if value and key.startswith("pooling_mode_"))
    modes = modes or [re.sub("pooling_mode_|_tokens?$", "", flag) for flag in flags]
    # An export for Transformers.js has no settings, but its card's example names the pooling.
    modes = modes or re.findall(r"pooling: ['\"](mean|cls)", repository.text("README.md"))[:1]
    mode, *more = modes or ["mean"]
    skips_prompt = has_prompts and not config.get("include_prompt", True)
    is_plain = not (more or skips_prompt or folders.keys() - _PLAIN_MODULES)
    return mode if is_plain and mode in typing.get_args(Pooling) else None


def _most_tokens(repository: _Repository) -> int:
    if stated := repository.json("sentence_bert_config.json").get("max_seq_length"):
        return int(stated)
    positions = repository.json("config.json").get("max_position_embeddings")
    tokens = repository.json("tokenizer_config.json").get("model_max_length")
    limits = [limit for limit in (positions, tokens) if limit and 0 < limit < 1e9]  # 1e30 is none.
    return int(min(limits, default=_USUAL_TOKENS))


def _prompts(repository: _Repository) -> tuple[str, str]:
    """What goes before a query, and before a document."""
    config = repository.json("config_sentence_transformers.json")
    prompts, default = config.get("prompts") or {}, config.get("default_prompt_name")
    if any(prompts.values()):
        names = (("query", default), ("document", "passage", "corpus", default))
        query, document = (next(filter(None, map(prompts.get, some)), "") for some in names)
        return query, document
    card = repository.text("README.md").replace("'", '"')
    quoted = (pair for pair in _CARD_PROMPTS if all(f'"{prompt}' in card for prompt in pair))
    return next(quoted, ("", ""))


def _checksum(folder: Path, files: Iterable[str]) -> str:
    digest = xxhash.xxh3_64()
    for file in files:
        with (folder / file).open("rb") as stream:
            while block := stream.read(1 << 20):
                digest.update(block)
    return digest.hexdigest()
