import gzip

import dask.array as da
import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp
import sparse
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from dharm.corpus.sources import open_for_ingest
from dharm.errors import InputError
from dharm.readers import matrices, npz
from dharm.readers.settings import IngestSettings

COUNTS = np.random.default_rng(0).poisson(0.6, (23, 9)).astype(np.float64)
COUNTS[[0, 7, 22]] = COUNTS[:, [3, 8]] = 0
COUNTS[1, :2] = 70_000, 0.5
BANNER = "%%MatrixMarket matrix coordinate real general\n"


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    for module in (matrices, npz):
        monkeypatch.setattr(module, "MOST_DOCUMENTS", 10)
    for module in (matrices, npz):
        monkeypatch.setattr(module, "PIECE_ENTRIES", 16)


def read(inputs, vocab=None, **options):
    """The pieces as dense arrays, over all columns."""
    source = open_for_ingest(inputs, IngestSettings(**options), vocab=vocab)
    words, parts = source.vocabulary.to_pylist(), []
    for piece in source:
        counts = piece.load().fields["text"]
        columns = np.array([words.index(term) for term in counts.terms.to_pylist()], int)
        shape = (len(counts.indptr) - 1, len(words))
        parts.append(sp.csr_array((counts.data, columns[counts.indices], counts.indptr), shape))
    return [part.toarray() for part in parts]


def saved(folder, how):
    if how in ("csr", "csc", "coo"):
        sp.save_npz(folder / "a.npz", sp.coo_array(COUNTS).asformat(how))
        return folder / "a.npz"
    with gzip.open(folder / "a.mtx.gz", "wb") as file:
        layouts = {"by row": sp.csr_array, "by column": sp.csc_array, "dense": np.asarray}
        scipy.io.mmwrite(file, layouts[how](COUNTS))
    return folder / "a.mtx.gz"


def assert_same_pieces(parts):
    np.testing.assert_array_equal(np.vstack(parts), COUNTS)
    assert [len(part) for part in parts] == [len(part) for part in read(sp.csr_array(COUNTS))]
    assert len(parts) > 3


@pytest.mark.parametrize("how", ["csr", "csc", "coo", "by row", "by column", "dense"])
def test_files_of_any_layout_give_the_same_pieces(tmp_path, how):
    assert_same_pieces(read(saved(tmp_path, how)))


@pytest.mark.parametrize(
    "convert",
    [
        np.asarray,
        sp.csc_matrix,
        sparse.COO.from_numpy,
        lambda counts: da.from_array(counts, chunks=(4, 5)),
        lambda counts: da.from_array(counts, chunks=(13, 5)).map_blocks(sparse.COO.from_numpy),
    ],
)
def test_arrays_give_the_same_pieces(convert):
    assert_same_pieces(read(convert(COUNTS)))


def test_a_dask_array_is_not_gathered():
    computed = []
    array = da.from_array(COUNTS, chunks=(5, 9))
    array = array.map_blocks(lambda block: computed.append(1) or block, meta=COUNTS[:0])
    next(iter(open_for_ingest(array, IngestSettings())))
    assert len(computed) == 2


def test_repeated_entries_do_not_wrap_around():
    repeated = sp.coo_array((np.array([200, 200], np.uint8), ([0, 0], [1, 1])), (1, 2))
    assert read(repeated)[0].tolist() == [[0, 400]]


def test_patterns_symmetry_and_repeats(tmp_path):
    path = tmp_path / "a.mtx"
    path.write_text("%%MatrixMarket matrix coordinate pattern symmetric\n%\n2 2 3\n2 1\n1 1\n1 1\n")
    assert read(path)[0].tolist() == [[2, 1], [1, 0]]


def test_the_length_of_the_vocabulary(caplog):
    assert read(COUNTS, list("abcdefghij"))[0].shape[1] == 10
    assert "has 9 columns, but the vocabulary has 10 words" in caplog.text
    with pytest.raises(InputError, match="has 9 columns, but the vocabulary has only 2"):
        read(COUNTS, ["a", "b"])


@pytest.mark.parametrize("value", [-1, np.nan, np.inf, 1e39])
def test_a_wrong_count_is_refused_with_its_row(value):
    counts = COUNTS.copy()
    counts[17, 2] = value
    with pytest.raises(InputError, match="row 17, column 2"):
        read(counts)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (BANNER + "2 2 3\n1 1 1\n", "promises 3 entries, but the file has 1"),
        (BANNER + "2 2 3\n1 1 1\n2 2 1\n2 1", "line 5: .*expected 3 numbers"),
        (BANNER + "2 2 2\n1 1 1\n2 2 -4\n", "line 4: .*Negative"),
        (BANNER + "2 2 2\n0 1 1\n2 2 1\n", "line 3: .*rows 1 to 2"),
        (BANNER + "2 99999999999 0\n", "the limits are"),
        (BANNER, "expected the number of rows"),
        ("1 1 1\n", "not a Matrix Market header"),
    ],
)
def test_faulty_matrix_market(tmp_path, text, message):
    (tmp_path / "a.mtx").write_text(text)
    with pytest.raises(InputError, match=message):
        read(tmp_path / "a.mtx")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"data": np.array([{}], object)}, "never loaded"),
        ({"indptr": [0, 2]}, "values of indices are needed"),
        ({"indices": [5]}, "only 2 columns"),
        ({"format": "dia"}, "tocsr"),
    ],
)
def test_faulty_npz(tmp_path, change, message):
    arrays = {"format": "csr", "shape": (1, 2), "indptr": [0, 1], "indices": [1], "data": [1.0]}
    np.savez(tmp_path / "a.npz", **arrays | change)
    with pytest.raises(InputError, match=message):
        read(tmp_path / "a.npz")


def test_what_is_no_count_matrix(tmp_path):
    np.savez(tmp_path / "a.npz", COUNTS)
    with pytest.raises(InputError, match="save_npz"):
        read(tmp_path / "a.npz")
    with pytest.raises(InputError, match="documents × words"):
        read(COUNTS[0])
    with pytest.raises(InputError, match="--category does not apply"):
        read(COUNTS, category="label")


@settings(derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.integers(0, 10_000), st.integers(1, 255), st.booleans())
@pytest.mark.parametrize("how", ["csr", "by row"])
def test_a_damaged_file_is_never_misread(tmp_path, how, place, flip, cut):
    path = saved(tmp_path, how)
    content = bytearray(path.read_bytes())
    place %= len(content)
    content[place] ^= flip
    path.write_bytes(content[:place] if cut else content)
    try:
        np.testing.assert_array_equal(np.vstack(read(path)), COUNTS)
    except InputError as error:
        assert str(path) in str(error)
