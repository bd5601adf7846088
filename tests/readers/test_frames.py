"""Texts in memory give the corpus, the model and the codes of a file with the same rows."""

import os

import dask.dataframe as dd
import datasets
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import dharm
from dharm.corpus import pieces
from dharm.corpus.adapting import adapted
from dharm.errors import InputError
from tests import planted
from tests.readers.reading import rows

RECORDS = planted.records(120)
FRAME = pd.DataFrame(RECORDS)
TEXTS = list(FRAME["text"])
FIELDS = {"category": "label", "tags": "authors", "time": "date"}
TABLES = {
    "pandas": lambda: FRAME,
    "pandas, indexed": lambda: FRAME.set_index("label"),
    "polars": lambda: pl.DataFrame(RECORDS),
    "arrow": lambda: pa.Table.from_pylist(RECORDS),
    "arrow, read once": lambda: pa.Table.from_pylist(RECORDS).to_reader(50),
    "dask": lambda: dd.from_map(lambda at: FRAME[at : at + 35], range(0, 120, 35), meta=FRAME[:0]),
    "hugging face": lambda: datasets.Dataset.from_list(RECORDS[::-1]).select(range(119, -1, -1)),
    "hugging face, streamed": lambda: datasets.Dataset.from_list(RECORDS).to_iterable_dataset(),
}
SERIES = {
    "pandas": lambda: pd.Series(TEXTS, name="body"),
    "polars": lambda: pl.Series("body", TEXTS),
    "arrow": lambda: pa.array(TEXTS),
    "dask": lambda: dd.from_pandas(pd.Series(TEXTS), npartitions=3),
}


@pytest.fixture(scope="module")
def twin(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pieces, "PIECE_CHARACTERS", sum(map(len, TEXTS)) // 3)
        yield planted.write(tmp_path_factory.mktemp("twin") / "twin.jsonl", RECORDS)


def checksums(corpus):
    return [shard.checksum for shard in corpus.shards]


@pytest.fixture(scope="module")
def expected(twin):
    return checksums(dharm.ingest(twin, twin.with_name("corpus"), **FIELDS))


@pytest.mark.parametrize("kind", TABLES)
def test_a_table_gives_the_shards_of_a_file(expected, tmp_path, kind):
    assert len(expected) > 2
    assert checksums(dharm.ingest(TABLES[kind](), tmp_path / "table", **FIELDS)) == expected


@pytest.mark.parametrize("kind", SERIES)
def test_a_series_is_the_text(twin, model, kind):
    codes = dharm.transform(model, SERIES[kind]())
    np.testing.assert_array_equal(codes, dharm.transform(model, twin))


def test_every_function_takes_a_frame(twin):
    frame = FRAME.rename(columns={"text": "body"})
    ours = dharm.train(frame, text="body", topics=3, epochs=2, category="label")
    theirs = dharm.train(twin, topics=3, epochs=2, category="label")
    np.testing.assert_array_equal(dharm.transform(ours, frame), dharm.transform(theirs, twin))
    assert dharm.predict(ours, frame, field="label") == dharm.predict(theirs, twin, field="label")
    assert dharm.evaluate(ours, frame) == dharm.evaluate(theirs, twin)
    codes = dharm.Harmonium(3, epochs=2).fit_transform(FRAME["text"])
    np.testing.assert_array_equal(codes, dharm.Harmonium(3, epochs=2).fit_transform(twin))


def test_workers_read_a_dask_frame(twin, tmp_path):
    client = os.getpid()

    def partition(at):
        assert os.getpid() != client
        return FRAME[at : at + 35]

    frame = dd.from_map(partition, [0, 35, 500, 70, 105], meta=FRAME[:0])
    found = dharm.ingest(frame, tmp_path / "frame", category="label", workers=2)
    assert checksums(found) == checksums(dharm.ingest(twin, tmp_path / "file", category="label"))


def test_missing_and_mixed_values():
    frame = pd.DataFrame(
        {"id": [7, None, 9], "text": ["apple", np.nan, 2017], "x": [pd.NaT, pd.NA, np.array(["a"])]}
    )
    inputs, _ = adapted(frame, {})
    assert rows(inputs) == [("7", ["apple"]), ("1", []), ("9", [])]
    assert [tags for _, tags in rows(inputs, "x", tags="x")] == [[], [], ["a"]]


def test_messages_show_the_way(tmp_path):
    with pytest.raises(InputError, match=r"data frame has no column 'text'.*--text body"):
        dharm.ingest(pl.DataFrame({"body": TEXTS}), tmp_path / "c")
    with pytest.raises(InputError, match="data frame, row 2: in 'x', 'soon' is not a date"):
        dharm.ingest(
            pa.table({"text": ["a", "b"], "x": ["2017", "soon"]}), tmp_path / "c", time="x"
        )
    for texts in (["the ferry sailed", "bread rose"], ["one\ntext"]):
        with pytest.raises(InputError, match=r"pandas\.Series\(texts\)"):
            dharm.train(texts)
