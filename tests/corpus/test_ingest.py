import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from dharm.commands.ingest import ingest
from dharm.corpus import pieces
from dharm.corpus.ingest import write_corpus
from dharm.corpus.sources import (
    documents_from_texts,
    estimate_seconds,
    listed_words,
    open_source,
)
from dharm.errors import InputError
from dharm.readers.settings import IngestSettings
from dharm.store.corpus import open_corpus, read_shard, read_snippets

RECORDS = [
    {"id": "a", "title": "Otters", "text": "The otter swims.  Otter!", "label": "Nature"},
    {"id": "b", "text": "A kiln\nglows", "label": "Craft"},
    {"id": "a", "text": "the of and"},
]


class InProcess:
    in_process = True
    map = staticmethod(map)


def store(inputs, output, append=False, overwrite=False, words=None, **options):
    settings = IngestSettings(**options)
    return write_corpus(
        inputs, output, settings, InProcess, append=append, overwrite=overwrite, vocab=words
    )


def jsonl(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def terms(documents, field="text"):
    counts = documents.fields[field]
    return counts.terms.take(counts.indices).to_pylist()


def only(source):
    (piece,) = source
    return piece.load()


@pytest.fixture
def news(tmp_path):
    return jsonl(tmp_path / "news.jsonl", RECORDS)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "corpus"


def test_a_corpus_and_its_report(news, out, caplog):
    corpus = store(news, out, category="label")
    assert (corpus.documents, corpus.words, corpus.tokens) == (3, 4, 5)
    assert corpus.vocabulary() is None
    assert corpus.batches[0].inputs == ((str(news), news.stat().st_size),)
    assert read_snippets(out, corpus.shards[0]).to_pylist()[:2] == ["Otters", "A kiln glows"]
    assert "without a word: 1" in caplog.text
    assert "repeated id: 1" in caplog.text


@pytest.mark.filterwarnings("ignore:Observation names are not unique")
def test_a_shard_opens_in_anndata(news, out):
    anndata = pytest.importorskip("anndata")
    shard = anndata.read_zarr(out / store(news, out, category="label").shards[0].path)
    assert list(shard.obs_names) == ["a", "b", "a"]
    assert list(shard.var_names) == ["glows", "kiln", "otter", "swims"]
    assert shard.X.toarray().tolist() == [[0, 0, 2, 1], [1, 1, 0, 0], [0, 0, 0, 0]]


def test_workers_change_nothing_and_leave_nothing_after_an_error(tmp_path, monkeypatch):
    monkeypatch.setattr(pieces, "MOST_DOCUMENTS", 4)
    news = jsonl(tmp_path / "news.jsonl", RECORDS * 7)
    here, there = store(news, tmp_path / "here"), ingest(news, tmp_path / "there", workers=2)
    assert len(here.shards) == 6
    assert (here.shards, here.batches, here.words) == (there.shards, there.batches, there.words)
    jsonl(news, [*RECORDS * 3, "no object", *RECORDS * 4])
    with pytest.raises(InputError, match=r"news\.jsonl, line 10"):
        ingest(news, tmp_path / "there", overwrite=True)
    assert open_corpus(tmp_path / "there") == there
    assert sorted(path.name for path in tmp_path.iterdir()) == ["here", "news.jsonl", "there"]


def test_an_existing_output_is_refused_before_any_reading(news, out):
    store(news, out)
    with pytest.raises(InputError, match="--overwrite"):
        ingest("missing.csv", out)
    with pytest.raises(InputError, match="is a corpus already"):
        ingest(out, out.with_name("again"))
    with pytest.raises(InputError, match="did you mean 'category'"):
        ingest(news, out, catgory="label")


@pytest.mark.parametrize(
    ("records", "message"),
    [([], "holds no documents"), (RECORDS[2:], "--stop-words, --min-length")],
)
def test_nothing_to_store(tmp_path, out, records, message):
    with pytest.raises(InputError, match=message):
        store(jsonl(tmp_path / "a.jsonl", records), out)
    assert [path.name for path in tmp_path.iterdir()] == ["a.jsonl"]


def test_append_takes_the_stored_schema(news, out, tmp_path):
    old = store(news, out, category="label", min_length=2, snippets=False)
    more = [{"id": "b", "text": "ox otter", "label": "Farm"}, {"text": "kiln"}]
    new = store(jsonl(tmp_path / "more.jsonl", more), out, append=True, category="LABEL")
    assert (new.version, new.documents, new.words, new.schema) == (2, 5, 5, old.schema)
    assert new.shards[:1] == old.shards
    assert [batch.repeated_ids for batch in new.batches] == [1, 1]
    assert read_shard(out, new.shards[1]).ids.to_pylist() == ["b", "4"]
    assert read_snippets(out, new.shards[1]) is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"text": "title"}, "--text differs"),
        ({"stop_words": "none"}, "--stop-words differs"),
        ({"words": ["otter"]}, "without --vocab"),
        ({"overwrite": True}, "only one"),
        ({"format": "csv"}, "no column 'text'"),
    ],
)
def test_a_refused_append_changes_nothing(news, out, options, message):
    store(news, out)
    before = sorted(out.rglob("*"))
    with pytest.raises(InputError, match=message):
        store(news, out, append=True, **options)
    assert sorted(out.rglob("*")) == before


def test_text_and_counts_of_the_same_words_hash_alike(news, out):
    words = ["unused", "swims", "otter"]
    corpus = ingest(np.array([[0, 1, 2]]), out, vocab=words)
    assert corpus.schema.fixed_vocabulary
    assert (corpus.words, corpus.vocabulary().to_pylist()) == (3, words)
    counted, read = (read_shard(out, info) for info in store(news, out, append=True).shards)
    assert counted.content_hash[0] == read.content_hash[0]


def test_huge_counts_do_not_wrap_around(out):
    corpus = store(np.full((3, 2), 2**30, np.int32), out)
    assert (corpus.tokens, corpus.vocabulary().to_pylist()) == (6 * 2**30, ["0", "1"])


def test_a_model_reads_raw_files_by_its_own_schema(news, out, tmp_path):
    schema = store(news, out, text=["title", "text"], category="label", id="id").schema
    documents = only(open_source(jsonl(tmp_path / "a.jsonl", [{"text": "the kiln"}]), schema))
    assert (terms(documents), terms(documents, "label")) == (["kiln"], [])
    assert documents.ids.to_pylist() == ["0"]
    (tmp_path / "a.csv").write_text("k7,river\n")
    documents = only(open_source(tmp_path / "a.csv", schema, IngestSettings(text="2", id="1")))
    assert (documents.ids.to_pylist(), terms(documents)) == (["k7"], ["river"])
    with pytest.raises(InputError, match="no column 'title'"):
        only(open_source(tmp_path / "a.csv", schema))
    assert terms(documents_from_texts(["The Otter", ""], schema)) == ["otter"]
    assert len(documents_from_texts([], schema)) == 0
    assert estimate_seconds(tmp_path / "*.jsonl") > estimate_seconds(news) > 0


def test_a_model_reads_a_corpus_with_other_fields(news, out, tmp_path):
    schema = store(news, out, text=["title", "text"], category="label").schema
    other = store(news, tmp_path / "other", text=["title", "text"], apart=True)
    documents = only(open_source([other.location], schema))
    assert terms(documents) == terms(only(open_source(out, schema)))
    assert (len(documents), terms(documents, "label")) == (3, [])


def test_a_model_reads_a_matrix_by_its_own_words_or_by_a_list(news, out):
    schema, counts = store(news, out).schema, np.array([[0, 4]])
    assert terms(only(open_source(counts, schema, words=["kiln", "otter"]))) == ["otter"]
    assert terms(only(open_source(counts, schema, words=["kiln"], vocab=["a", "b"]))) == ["b"]
    with pytest.raises(InputError, match="has 2 columns, but 1 are expected"):
        open_source(counts, schema, words=["kiln"])


def test_records_without_text_consist_of_their_tags(out, tmp_path, caplog):
    caplog.set_level("INFO", "dharm")
    records = [{"words": ["god", "Bible"], "label": "talk"}, {"words": [], "label": "sci"}]
    path = jsonl(tmp_path / "a.jsonl", records)
    corpus = store(path, out, tags="words", category="label")
    assert "has no column 'text'" in caplog.text
    assert [field.name for field in corpus.schema.fields] == ["words", "label"]
    assert (corpus.words, corpus.tokens, corpus.batches[0].empty) == (2, 2, 1)
    (tmp_path / "b.csv").write_text("label,words\nrec,bible; GOD\nrec,car\n")
    corpus = store(tmp_path / "b.csv", out, append=True, tags="words")
    first, second = (piece.load() for piece in open_source(out, corpus.schema))
    assert (corpus.documents, corpus.words, corpus.tokens) == (4, 3, 5)
    assert first.content_hash[0] == second.content_hash[0] != second.content_hash[1]
    assert terms(only(open_source(path, corpus.schema)), "words") == ["god", "Bible"]


def test_tags_do_not_replace_a_text_that_exists_or_was_named(news, out, tmp_path):
    assert store(news, out, tags="label").schema.fields[0].name == "text"
    path = jsonl(tmp_path / "a.jsonl", [{"words": ["god"]}])
    with pytest.raises(InputError, match="no column 'text'"):
        store(path, tmp_path / "other", tags="words", text="text")


def test_only_a_list_of_words_is_taken_from_the_options():
    listed, named = {"vocab": ["otter"]}, {"vocab": Path("words.txt")}
    assert (listed_words(listed), listed_words(named)) == (["otter"], None)
    assert (listed, list(named)) == ({}, ["vocab"])


def test_imports_stay_light():
    code = """
import sys
import dharm.readers.settings
assert not {"numpy", "pyarrow"} & set(sys.modules)
from dharm.corpus.sources import IngestSettings, planning
planning.new_schema(IngestSettings(), False)
assert not {"sklearn", "scipy.sparse", "distributed"} & set(sys.modules)
"""
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(
    ("name", "options", "documents"),
    [
        ("20news/test.jsonl.gz", {"category": "label"}, 7532),
        ("formats/ag_news_csv/test.csv", {"text": ["2", "3"], "category": "1"}, 7600),
        ("formats/newsarticles_csv", {"id": "article_id", "time": "publish_date"}, 3824),
    ],
)
def test_real_corpora(out, name, options, documents):
    path = Path(os.environ.get("DHARM_DATA", Path(__file__).parents[3] / "shared/data"), name)
    if not path.exists():
        pytest.skip(f"needs {name} in the folder that DHARM_DATA names")
    corpus = store(path, out, **options)
    assert (corpus.documents, corpus.batches[0].repeated_ids) == (documents, 0)
