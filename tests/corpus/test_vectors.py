"""Vectors that the input brings along: read, stored and refused."""

import json

import anndata
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import dharm
from dharm.corpus.sources import documents_from_texts, open_source
from dharm.store.shards import read_shard
from dharm.text.documents import Vectors
from tests import planted

MATRIX = np.array([[0.1, 0, -2.5], [0, 0, 0], [1e-30, 3e30, 1], [0, 0, 7]], np.float32)
TEXTS = ["red apples", "green pears", "ripe plums", "sour lemons"]
CELLS = [row.tolist() if row.any() else None for row in MATRIX]


def stored(corpus):
    shards = (read_shard(corpus.location, shard) for shard in corpus.shards)
    return np.concatenate([documents.fields["vectors"].matrix() for documents in shards])


def jsonl(path, cells):
    return planted.write(path, [{"text": t, "emb": c} for t, c in zip(TEXTS, cells, strict=True)])


def parquet(path, kind):
    pq.write_table(pa.table({"text": TEXTS, "emb": pa.array(CELLS, kind)}), path)
    return path


def csv(path, cells):
    pd.DataFrame({"text": TEXTS, "emb": cells}).to_csv(path)
    return path


FORMS = {
    "jsonl": lambda at: jsonl(at / "a.jsonl", CELLS),
    "parquet": lambda at: parquet(at / "a.parquet", pa.list_(pa.float32())),
    "doubles": lambda at: parquet(at / "a.parquet", pa.large_list(pa.float64())),
    "csv": lambda at: csv(at / "a.csv", CELLS),
    "csv from arrays": lambda at: csv(at / "a.csv", list(MATRIX)),
    "pandas": lambda at: pd.DataFrame({"text": TEXTS, "emb": [MATRIX[0], np.nan, *MATRIX[2:]]}),
    "arrow": lambda at: pa.table(
        {"text": TEXTS, "Emb": pa.array(CELLS, pa.list_(pa.float32(), 3))}
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_stores_the_numbers_as_given(form, tmp_path):
    corpus = dharm.ingest(FORMS[form](tmp_path), tmp_path / "corpus", vectors="emb")
    assert corpus.schema.dimensions == 3
    np.testing.assert_array_equal(stored(corpus), MATRIX)


def test_a_shard_gives_whole_rows_and_anndata_opens_it(tmp_path):
    path = jsonl(tmp_path / "a.jsonl", CELLS)
    corpus, plain = (
        dharm.ingest(path, tmp_path / "c", vectors="emb"),
        dharm.ingest(path, tmp_path / "p"),
    )
    documents = read_shard(corpus.location, corpus.shards[0])
    vectors = documents.fields["vectors"]
    assert vectors.indptr.tolist() == [0, 3, 3, 6, 9]
    assert vectors.indices.tolist() == [0, 1, 2] * 3
    assert vectors.terms.to_pylist() == ["0", "1", "2"]
    assert (
        documents.content_hash == read_shard(plain.location, plain.shards[0]).content_hash
    ).all()
    opened = anndata.read_zarr(f"{corpus.location}/{corpus.shards[0].path}")
    np.testing.assert_array_equal(opened.obsm["vectors"], MATRIX)


@given(
    arrays(np.float32, (5, 2), elements=st.sampled_from([0, 0, -1.5, 2])),
    st.lists(st.integers(0, 4)),
)
def test_taking_rows_keeps_every_dimension(matrix, rows):
    taken = Vectors.of(matrix).take(np.array(rows, np.intp))
    np.testing.assert_array_equal(taken.matrix(), matrix[rows])
    assert np.diff(taken.indptr).tolist() == [2 * matrix[row].any() for row in rows]


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        ([1, 2], "has 2 numbers, and the others have 3"),
        ([1, float("nan"), 2], "number 2 of the vector is missing, NaN or infinite"),
        ([1, 2, float("inf")], "number 3 of"),
        ([1e39, 2, 3], "number 1 of"),
        ([1, None, 2], "number 2 of"),
        ("red apples", "is not a list of numbers"),
        ("0,5; 1,5", "is not a list of numbers"),
        ([[1, 2, 3]], "one flat list"),
        (4, "one flat list"),
        ({"values": [1, 2, 3]}, "as in emb.values"),
    ],
)
def test_a_bad_vector_is_refused_with_its_row_and_the_corpus_stays(cell, cause, tmp_path, cli):
    corpus = dharm.ingest(jsonl(tmp_path / "a.jsonl", CELLS), tmp_path / "corpus", vectors="emb")
    before = dharm.info(corpus.location)
    bad = jsonl(tmp_path / "b.jsonl", [*CELLS[:2], cell, CELLS[3]])
    outcome = cli("ingest", bad, "-o", corpus.location, "--append")
    assert outcome.status == 2
    assert "b.jsonl, line 3: in 'emb'" in outcome.err and cause in outcome.err
    assert dharm.info(corpus.location) == before


def test_a_column_that_gives_no_vector_is_refused(tmp_path):
    with pytest.raises(dharm.InputError, match="did you mean 'emb'"):
        dharm.ingest(jsonl(tmp_path / "a.jsonl", CELLS), tmp_path / "corpus", vectors="embs")
    with pytest.raises(dharm.InputError, match="no document has a vector in 'emb'"):
        dharm.ingest(jsonl(tmp_path / "a.jsonl", [None] * 4), tmp_path / "corpus", vectors="emb")


def test_input_without_the_column_has_no_vectors(tmp_path, caplog):
    (bare := tmp_path / "a.jsonl").write_text(json.dumps({"text": "dry figs"}))
    corpus = dharm.ingest([bare, jsonl(tmp_path / "b.jsonl", CELLS)], tmp_path / "c", vectors="emb")
    np.testing.assert_array_equal(stored(corpus), [[0, 0, 0], *MATRIX])
    assert "a.jsonl have no 'emb'" in caplog.text
    plain = dharm.ingest(bare, tmp_path / "plain")
    (piece,) = open_source(plain, corpus.schema)
    for documents in (piece.load(), documents_from_texts(["dry figs"], corpus.schema)):
        assert documents.fields["vectors"].matrix().tolist() == [[0, 0, 0]]


def test_a_corpus_with_other_dimensions_is_refused(tmp_path):
    three = dharm.ingest(jsonl(tmp_path / "a.jsonl", CELLS), tmp_path / "three", vectors="emb")
    two = dharm.ingest(jsonl(tmp_path / "b.jsonl", [[1, 2]] * 4), tmp_path / "two", vectors="emb")
    with pytest.raises(dharm.InputError, match="have 2 dimensions, and the model's have 3"):
        open_source(two, three.schema)


def test_a_model_remembers_the_column(tmp_path):
    noise = np.random.default_rng(0).normal(size=(200, 4)).tolist()
    records = [{**one, "emb": row} for one, row in zip(planted.records(200), noise, strict=True)]
    path = planted.write(tmp_path / "a.jsonl", records)
    dharm.train(path, tmp_path / "model", topics=3, vectors="emb", category="label", epochs=1)
    assert dharm.transform(tmp_path / "model", path).shape == (200, 3)
    assert list(dharm.evaluate(tmp_path / "model", path)["retrieval"]) == ["label"]
