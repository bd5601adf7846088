from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

import dharm
from tests import planted
from tests.parallel.processes import logged_steps

# Four chunks a step, so that several workers share it.
SETTINGS = {"topics": planted.TOPICS, "batch": 2048}


class Reference(NamedTuple):
    """A job, and what it gives in one process."""

    texts: Path
    corpus: str
    model: Path
    settings: dict[str, int]

    @property
    def options(self):
        return [f"--{name}={value}" for name, value in self.settings.items()]

    def assert_same_bits(self, model):
        expected, found = dharm.load(self.model).weights_, dharm.load(model).weights_
        assert expected.any()
        np.testing.assert_array_equal(found.view(np.uint32), expected.view(np.uint32))


def trained(texts, corpus, epochs):
    model, settings = texts.with_name(f"model-{epochs}"), SETTINGS | {"epochs": epochs}
    dharm.train(corpus, model, **settings)
    return Reference(texts, corpus, model, settings)


@pytest.fixture(scope="session")
def reference(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reference")
    texts = planted.write(folder / "texts.jsonl", planted.records(4000))
    return trained(texts, dharm.ingest(texts, folder / "corpus").location, epochs=15)


@pytest.fixture(scope="session")
def lengthy(reference):
    """With enough steps to interrupt."""
    return trained(reference.texts, reference.corpus, epochs=75)


@pytest.fixture
def steps_in():
    return lambda log: [event["step"] for event in logged_steps(log)]
