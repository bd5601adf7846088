import json
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp

import dharm
from dharm.commands.export import export
from dharm.corpus import export as exporting
from dharm.corpus.sources import open_source
from dharm.errors import DharmError, InputError
from tests.readers.reading import counted

BATCHES = [
    [("007", "Zebra", "pear pear café", "Sport"), ("two\nlines", "", "", None)],
    [("NA", "Apple", "apple pear", "sport "), ("last", "", "", "Arts")],
]
WORDS = ["apple", "café", "pear", "zebra"]
COUNTS = [[0, 1, 2, 1], [0, 0, 0, 0], [2, 0, 1, 0], [0, 0, 0, 0]]


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """Two shards with different words, and two fields of words."""
    folder = tmp_path_factory.mktemp("small")
    options = {"text": ["title", "text"], "apart": True, "category": "label", "append": True}
    for batch in BATCHES:
        records = [dict(zip(("id", "title", "text", "label"), row, strict=True)) for row in batch]
        (folder / "a.json").write_text(json.dumps(records))
        corpus = dharm.ingest(folder / "a.json", folder / "corpus", **options)
    return corpus


def lines(path, suffix):
    return Path(f"{path}{suffix}").read_text("utf-8").splitlines()


@pytest.mark.parametrize("name", ["a.npz", "a.mtx", "a.mtx.gz", "a.mtx.bz2"])
def test_scipy_reads_an_export(small, tmp_path, name):
    export(small.location, path := tmp_path / name)
    matrix = sp.load_npz(path) if name == "a.npz" else scipy.io.mmread(path)
    assert matrix.toarray().tolist() == COUNTS
    assert lines(path, ".vocab.txt") == WORDS
    assert lines(path, ".ids.txt") == ["007", "two lines", "NA", "last"]


@pytest.mark.parametrize("name", ["a.mtx", "a.mtx.gz"])
def test_gensim_reads_an_export(small, tmp_path, name):
    corpora = pytest.importorskip("gensim.corpora")
    export(small, tmp_path / name)
    wanted = [[(word, count) for word, count in enumerate(row) if count] for row in COUNTS]
    assert list(corpora.MmCorpus(str(tmp_path / name))) == wanted


@pytest.mark.parametrize("name", ["a.npz", "a.mtx.zst", "a.mtx.xz"])
def test_ingest_reads_an_export_back(corpus, tmp_path, name):
    export(corpus, tmp_path / name)
    again = dharm.ingest(tmp_path / name, tmp_path / "again")
    assert counted(open_source(again, again.schema)) == counted(open_source(corpus, again.schema))


def test_weights_and_a_fixed_vocabulary_are_kept_exactly(tmp_path):
    counts = np.array([[0.1, 0, 1e-7], [2**24, 0, 1e20]], np.float32)
    export(dharm.ingest(counts, tmp_path / "c", vocab=["z", "unused", "a"]), tmp_path / "a.mtx")
    found = scipy.io.mmread(tmp_path / "a.mtx").toarray().astype(np.float32)
    np.testing.assert_array_equal(found, counts)
    assert lines(tmp_path / "a.mtx", ".vocab.txt") == ["z", "unused", "a"]


def test_one_field(small, tmp_path):
    export(small, path := tmp_path / "a.npz", field="Label")
    assert lines(path, ".vocab.txt") == ["Arts", "Sport"]
    assert sp.load_npz(path).toarray().tolist() == [[0, 1], [0, 0], [0, 1], [1, 0]]
    with pytest.raises(InputError, match="did you mean 'title'"):
        export(small, tmp_path / "b.npz", field="titel")


def test_nothing_is_replaced_unasked(small, tmp_path):
    (tmp_path / "a.mtx.ids.txt").write_text("mine")
    with pytest.raises(InputError, match=r"a\.mtx\.ids\.txt exists already"):
        export(small, tmp_path / "a.mtx")
    with pytest.raises(InputError, match="must end in"):
        export(small, tmp_path / "a.csv")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_failed_export_leaves_the_last_one_whole(small, tmp_path, monkeypatch):
    export(small, tmp_path / "a.mtx")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}

    def fill_the_disk(file, parts, size):
        next(parts)
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(exporting, "write_matrix_market", fill_the_disk)
    with pytest.raises(DharmError, match="No space left"):
        export(small, tmp_path / "a.mtx", field="label", overwrite=True)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_list_of_ids_must_fit_its_matrix(small, tmp_path):
    export(small, tmp_path / "a.npz")
    (tmp_path / "a.npz.ids.txt").write_text("a\nb\n")
    with pytest.raises(InputError, match=r"has 2 ids, but .* has 4 rows"):
        dharm.ingest(tmp_path / "a.npz", tmp_path / "again")
