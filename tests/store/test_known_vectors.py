"""The journal of unfinished vectors, on a disk and on object stores."""

from dataclasses import replace

import numpy as np

from dharm.store.known_vectors import Journal, KnownVectors
from dharm.store.locations import names_in
from dharm.text.embedder_files import find_embedder


def test_a_journal_serves_only_the_embedder_that_filled_it(embedder, folder):
    own, texts = find_embedder(str(embedder)), np.array([3, 2**63 + 1, 10], np.uint64)
    journal = Journal(f"{folder}/out")
    for text in texts[1:].tolist():
        journal.add(own, {text: np.array([1, text % 7], np.float32)})
        journal.save(own)

    def found(embedder):
        known = KnownVectors(embedder, Journal(f"{folder}/out"), None).find(texts)
        return {text: vector.tolist() for text, vector in known.items()}

    assert found(own) == found(replace(own, name="moved")) == {2**63 + 1: [1, 2], 10: [1, 3]}
    assert found(replace(own, most_tokens=5)) == {}
    journal.clear()
    assert names_in(folder) == []
