from unittest import mock

import numpy as np
import pyarrow as pa
import pytest

from dharm.errors import DharmError
from dharm.text import counting, scanning
from dharm.text.counting import content_hash, count_entries, pool_counts
from dharm.text.distinct import DistinctCounter
from dharm.text.tokeniser import Tokeniser

count = Tokeniser(digits=True).count


def test_entries_are_sorted_and_summed_and_zeros_dropped():
    rows, columns = np.array([2, 0, 2, 2, 0]), np.array([3, 0, 3, 0, 1])
    weights = np.array([200, 1, 200, 5, 0], np.uint8)
    counts = count_entries(4, rows, columns, pa.array(list("abcd")), weights)
    assert counts.indptr.tolist() == [0, 1, 1, 3, 3]
    assert counts.terms.take(counts.indices).to_pylist() == ["a", "a", "d"]
    assert counts.data.tolist() == [1, 5, 400]
    assert counts.terms.to_pylist() == ["a", "d"]


def test_the_hash_depends_on_words_and_counts_alone():
    here = content_hash([count(["x y y", "x x y", "", "y x y"])])
    terms, columns = pa.array(["z", "y", "x"]), np.array([1, 2])
    there = count_entries(1, np.zeros(2, int), columns, terms, np.array([2, 1]))
    assert here[0] == here[3] == content_hash([there])[0]
    assert len(set(here.tolist())) == 3


def test_every_bit_of_the_hash_is_fair():
    hashes = content_hash([count([f"w{n % 200} v{n // 200}" for n in range(20_000)])])
    bits = np.unpackbits(hashes.view(np.uint8)).reshape(-1, 64)
    assert len(set(hashes.tolist())) == 20_000
    assert np.abs(bits.mean(axis=0) - 0.5).max() < 0.015


def test_pooled_fields_equal_pooled_texts():
    pooled, whole = pool_counts([count(["b c", ""]), count(["a b", "d"])]), count(["b c a b", "d"])
    assert pooled.terms.equals(whole.terms)
    assert content_hash([pooled]).tolist() == content_hash([whole]).tolist()


@pytest.mark.parametrize("capacity", [50, 100_000])
def test_distinct_hashes_are_counted_in_memory_and_on_disk(capacity):
    rng = np.random.default_rng(0)
    hashes = rng.choice(rng.integers(0, 2**64, 700, np.uint64), 1000)
    with DistinctCounter(capacity) as counter:
        for some in np.split(hashes, 10):
            counter.add(some)
        assert counter.count() == len(set(hashes.tolist()))


def test_the_compiled_hash_is_the_plain_one(monkeypatch):
    counts = count(["a b b", "", "c a 7 c c"])
    plain = content_hash([counts])
    monkeypatch.setattr(counting, "COMPILED_FROM", 0)
    with mock.patch.object(scanning, "row_hashes", wraps=scanning.row_hashes) as compiled:
        assert content_hash([counts]).tolist() == plain.tolist()
    compiled.assert_called_once()


def test_a_temporary_folder_that_cannot_be_written_is_a_clear_error(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "unmounted"))
    with DistinctCounter(4) as counter, pytest.raises(DharmError, match="set TMPDIR"):
        counter.add(np.arange(9, dtype=np.uint64))
