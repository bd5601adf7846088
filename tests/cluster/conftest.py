import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

import dharm
from tests import planted

# Four chunks a step, so that several workers share it, and enough steps to interrupt.
SETTINGS = {"topics": planted.TOPICS, "batch": 2048, "epochs": 75}


class Reference(NamedTuple):
    """A job, and what it gives in one process."""

    texts: Path
    corpus: str
    model: Path
    options: list[str]

    def assert_same_bits(self, model):
        expected, found = dharm.load(self.model).weights_, dharm.load(model).weights_
        assert expected.any()
        np.testing.assert_array_equal(found.view(np.uint32), expected.view(np.uint32))


@pytest.fixture(scope="session")
def reference(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reference")
    texts = planted.write(folder / "texts.jsonl", planted.records(4000))
    corpus = dharm.ingest(texts, folder / "corpus").location
    dharm.train(corpus, folder / "model", **SETTINGS)
    options = [f"--{name}={value}" for name, value in SETTINGS.items()]
    return Reference(texts, corpus, folder / "model", options)


@pytest.fixture
def steps_in():
    def read(log):
        """The steps in a `--log` file, which may still be being written."""
        lines = log.read_text().split("\n")[:-1] if log.exists() else []
        return [record["step"] for record in map(json.loads, lines) if record["event"] == "step"]

    return read
