"""The stored corpus of format 1 must open for ever. Add a fixture for a new format; keep this."""

import json
import pickle
import shutil
from pathlib import Path

import pytest

from dharm.errors import InputError
from dharm.store.corpus import open_corpus, read_shard, read_snippets
from dharm.text.counting import content_hash
from dharm.text.schema import Schema

FIXTURE = Path(__file__).parents[1] / "fixtures" / "corpus-v1"


def terms(counts):
    return counts.terms.take(counts.indices).to_pylist()


def test_format_1_opens_whole():
    corpus = open_corpus(FIXTURE)
    assert (corpus.version, corpus.documents, corpus.words, corpus.tokens) == (2, 3, 5, 6)
    assert corpus.vocabulary().to_pylist() == ["otter", "river", "kiln", "café", "unused"]
    first, second = (read_shard(corpus.location, info) for info in corpus.shards)
    assert first.ids.to_pylist() + second.ids.to_pylist() == ["007", "b", "c"]
    assert terms(first.fields["text"]) == ["otter", "river", "café"]
    assert first.fields["text"].data.tolist() == [2, 1, 1]
    assert terms(first.fields["label"]) == ["Nature"]
    assert terms(second.fields["text"]) == ["river", "kiln"]
    assert read_snippets(FIXTURE, corpus.shards[1]).to_pylist() == ["A kiln by the river"]
    assert [info.serials for info in corpus.shards] == [(0, 2), (2, 3)]


def test_the_content_hash_never_changes():
    documents = read_shard(FIXTURE, open_corpus(FIXTURE).shards[0])
    assert content_hash([documents.fields["text"]]).tolist() == documents.content_hash.tolist()


def test_corpus_and_schema_travel():
    corpus = open_corpus(FIXTURE)
    assert pickle.loads(pickle.dumps(corpus)) == corpus
    assert Schema.from_json(json.loads(json.dumps(corpus.schema.to_json()))) == corpus.schema


def test_only_what_is_asked_for_is_read(tmp_path):
    copy = shutil.copytree(FIXTURE, tmp_path / "c")
    info = open_corpus(copy).shards[0]
    for name in ("X/data/c/0", "obs/_index/c/0"):
        (copy / info.path / name).unlink()
    documents = read_shard(copy, info, ["label"], ids=False)
    assert (len(documents), list(documents.fields)) == (2, ["label"])
    with pytest.raises(InputError, match=r"000000 is damaged .*ingest the input again"):
        read_shard(copy, info)
    with pytest.raises(InputError, match="did you mean 'label'"):
        read_shard(copy, info, ["lable"])


def test_a_changed_manifest_is_refused(tmp_path):
    path = shutil.copytree(FIXTURE, tmp_path / "c") / "manifests/000002.json"
    path.write_text(path.read_text().replace('"words": 5', '"words": 6'))
    with pytest.raises(InputError, match=r"000002\.json is damaged"):
        open_corpus(tmp_path / "c")
