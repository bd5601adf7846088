"""The record of an embedding model that a corpus and a topic model keep."""

import importlib
from dataclasses import dataclass, replace
from types import ModuleType
from typing import Any, Literal

from dharm.errors import InputError

Pooling = Literal["mean", "cls", "max", "lasttoken"]


class EmbedderError(InputError):
    """An embedding model cannot be found or run, or is not the right one. No input is at fault."""


@dataclass(frozen=True)
class Embedder:
    """Where an embedding model is, and everything that decides which vector it gives a text."""

    name: str  # on Hugging Face, or the absolute path of a folder
    revision: str | None  # the commit on Hugging Face; a folder has none
    files: tuple[str, ...]  # those that are loaded, with any ONNX graph first
    checksum: str  # of their contents
    size: int  # of them together, in bytes
    pooling: Pooling | None  # of an ONNX graph's tokens; None where sentence-transformers runs it
    most_tokens: int  # of a text, with its prompt; the rest is cut off
    lower_case: bool = False
    document_prompt: str = ""
    query_prompt: str = ""

    def __str__(self) -> str:
        version = f"revision {self.revision[:8]}" if self.revision else f"files {self.checksum[:8]}"
        return f"{self.name} ({version})"

    def is_same_as(self, other: "Embedder") -> bool:
        """Whether the two give the same vectors, wherever their files lie."""
        return replace(self, name=other.name, revision=other.revision) == other

    @classmethod
    def from_json(cls, plain: dict[str, Any]) -> "Embedder":
        return cls(**{**plain, "files": tuple(plain["files"])})


def library(name: str) -> ModuleType:
    """One of the packages that only embedding needs."""
    try:
        return importlib.import_module(name)
    except ImportError as error:
        way_out = "embedding needs an extra: run `pip install 'dharm[embed]'`"
        if name == "sentence_transformers":
            way_out = (
                "the embedder has no ONNX weights that dharm can run: choose one that has, "
                "or run `pip install 'sentence-transformers>=3'`"
            )
        raise EmbedderError(f"{way_out}, on the workers too ({error})") from error
