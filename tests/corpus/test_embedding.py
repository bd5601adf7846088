"""`--embed`: each document gets its model's vector, once, from a model that is on record."""

import os
import shutil
import sys

import numpy as np
import pandas as pd
import pytest

import dharm
from dharm.corpus import embedding
from dharm.corpus.sources import documents_from_texts, open_source
from dharm.store import known_vectors
from dharm.store.corpus import open_corpus, read_shard
from dharm.store.locations import names_in
from dharm.text import embedding as running
from dharm.text.embedder_files import find_embedder
from tests import planted, tiny_embedder
from tests.jobs.rounds import Job

RECORDS = planted.records(120)
TEXTS = [record["text"] for record in RECORDS]
EXPECTED = np.array([tiny_embedder.vector(text) for text in TEXTS])
MODULES = "sentence_transformers.models."


def stored(corpus):
    shards = (read_shard(corpus.location, shard) for shard in corpus.shards)
    return np.concatenate([documents.fields["vectors"].matrix() for documents in shards])


def assert_near(actual, expected):
    np.testing.assert_allclose(actual, expected, atol=1e-6)


@pytest.fixture
def path(tmp_path):
    return planted.write(tmp_path / "a.jsonl", RECORDS)


@pytest.fixture
def computed(monkeypatch):
    """Every text that this process embeds for a corpus."""
    texts = []

    def embed(embedder, some):
        texts.extend(some)
        return running.embed(embedder, some)

    monkeypatch.setattr(embedding, "embed", embed)
    return texts


def test_columns_of_text_are_joined_and_a_blank_has_no_vector(embedder, tmp_path):
    frame = pd.DataFrame({"a": ["zzaa\n zzab", " ", None], "b": ["zzcd", "", "zzef"]})
    corpus = dharm.ingest(frame, tmp_path / "c", text=["a", "b"], apart=True, embed=embedder)
    vectors = [tiny_embedder.vector("zzaa zzab zzcd"), np.zeros(16), tiny_embedder.vector("zzef")]
    assert_near(stored(corpus), vectors)
    facts = dharm.info(corpus)
    assert (facts["dimensions"], facts["embedder"]["name"]) == (16, str(embedder))


def test_the_bits_depend_on_neither_neighbours_nor_workers(embedder, path, tmp_path):
    here = dharm.ingest(path, tmp_path / "here", embed=embedder)
    assert_near(stored(here), EXPECTED)
    assert dharm.ingest(path, tmp_path / "two", embed=embedder, workers=2).identity == here.identity
    few = documents_from_texts(TEXTS[::-7], open_corpus(here.location).schema)
    np.testing.assert_array_equal(few.fields["vectors"].matrix(), stored(here)[::-7])
    (piece,) = open_source(path, here.schema)
    np.testing.assert_array_equal(piece.load().fields["vectors"].matrix(), stored(here))


@pytest.mark.parametrize(
    ("files", "pool"),
    [
        ({"1_Pooling/config.json": {"pooling_mode_cls_token": True}}, lambda t: t[0]),
        ({"1_Pooling/config.json": {"pooling_mode_max_tokens": True}}, lambda t: t.max(axis=0)),
        ({"1_Pooling/config.json": {"pooling_mode": "lasttoken"}}, lambda t: t[-1]),
        ({"README.md": "extractor(texts, { pooling: 'cls' })"}, lambda t: t[0]),
        (
            {"sentence_bert_config.json": {"max_seq_length": 5}},
            lambda t: t[[0, 1, 2, 3, -1]].sum(0),
        ),
        ({}, lambda t: t.sum(axis=0)),
    ],
)
def test_the_models_own_pooling_and_limit_are_followed(files, pool, tmp_path):
    embedder = find_embedder(str(tiny_embedder.build(tmp_path, files=files)))
    text = " ".join(planted.WORDS[::3])
    expected = pool(tiny_embedder.token_vectors(text))
    assert_near(running.embed(embedder, [text])[0], expected / np.linalg.norm(expected))


@pytest.mark.parametrize(
    "files",
    [
        {
            "config_sentence_transformers.json": {
                "prompts": {"query": "query: ", "passage": "passage: "}
            }
        },
        {"README.md": """Each text starts with "query: " or 'passage: '."""},
    ],
)
def test_queries_and_documents_get_their_prompts(files, tmp_path):
    folder = tiny_embedder.build(tmp_path / "e", files=files)
    corpus = dharm.ingest(pd.Series(["zzaa"]), tmp_path / "c", embed=folder)
    assert_near(stored(corpus)[0], tiny_embedder.vector("passage : zzaa"))
    query = documents_from_texts(["zzaa"], corpus.schema, as_queries=True)
    assert_near(query.fields["vectors"].data, tiny_embedder.vector("query : zzaa"))


def test_an_append_embeds_only_its_own_and_a_corpus_is_not_embedded_again(
    embedder, path, tmp_path, computed
):
    dharm.ingest(path, tmp_path / "c", embed=embedder)
    corpus = dharm.ingest(pd.Series(["zzaa zzab"]), tmp_path / "c", append=True)
    (_, piece) = open_source(corpus, corpus.schema)
    assert_near(piece.load().fields["vectors"].data, tiny_embedder.vector("zzaa zzab"))
    assert computed == [*TEXTS, "zzaa zzab"]


def test_given_vectors_are_kept_if_they_are_the_embedders(embedder, tmp_path, computed):
    frame = pd.DataFrame({"text": TEXTS[:3], "emb": [2 * EXPECTED[0], None, EXPECTED[2]]})
    corpus = dharm.ingest(frame, tmp_path / "c", vectors="emb", embed=embedder)
    assert_near(stored(corpus), EXPECTED[:3] * [[2], [1], [1]])
    assert computed[-1:] == [TEXTS[1]] and len(computed) == 3  # Two were compared first.
    other = tiny_embedder.build(tmp_path / "other", seed=1)
    with pytest.raises(dharm.InputError, match="the vectors in 'emb' are not those of"):
        dharm.ingest(frame, tmp_path / "d", vectors="emb", embed=other)


def test_an_ingest_that_is_stopped_goes_on_where_it_was(
    embedder, path, tmp_path, computed, monkeypatch
):
    counting = embedding.embed

    def failing(embedder, texts):
        if len(computed) > 50:
            raise KeyboardInterrupt
        return counting(embedder, texts)

    monkeypatch.setattr(known_vectors, "SAVE_SECONDS", 0)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(embedding, "embed", failing)
        dharm.ingest(path, tmp_path / "c", embed=embedder)
    cut, _ = (tmp_path / "c.embedding").iterdir()
    lost = len(known_vectors.read_arrays(str(cut))[0]["texts"])
    shutil.rmtree(cut / "vectors")  # As a kill would leave it.
    assert_near(stored(dharm.ingest(path, tmp_path / "c", embed=embedder)), EXPECTED)
    assert len(computed) == len(TEXTS) + lost
    assert names_in(str(tmp_path)) == ["a.jsonl", "c"]


def test_a_resumed_training_embeds_nothing(embedder, path, tmp_path, computed, monkeypatch):
    def train(inputs=path, embed=embedder):
        return dharm.train(inputs, tmp_path / "m", topics=3, epochs=1, embed=embed, resume=True)

    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("dharm.commands.train.write_model", lambda *_: 1 / 0)
        train()
    np.testing.assert_array_equal(train().components_, train().components_)  # Last, it is finished.
    assert computed == TEXTS
    assert names_in(str(tmp_path)) == ["a.jsonl", "m"]
    with pytest.raises(dharm.InputError, match="other data"):
        train(planted.write(tmp_path / "b.jsonl", RECORDS[1:]))
    with pytest.raises(dharm.InputError, match="--embed differs"):
        train(embed=tiny_embedder.build(tmp_path / "other", seed=1))


def test_a_round_embeds_only_what_is_new_in_a_file_that_has_grown(embedder, tmp_path, computed):
    job = Job(tmp_path)
    job.configure(ingest={"embed": shutil.copytree(embedder, tmp_path / "tiny").name})
    job.admit("all", RECORDS[:100])
    job.admit("all", [*RECORDS[:0:-1], {**RECORDS[0], "text": "zzaa zzab"}])
    assert sorted(computed) == sorted([*TEXTS, "zzaa zzab"])
    texts = {record["id"]: record["text"] for record in RECORDS} | {"d0-0": "zzaa zzab"}
    assert sorted(job.ids) == sorted(texts)
    assert_near(stored(open_corpus(job.home)), [tiny_embedder.vector(texts[id]) for id in job.ids])


def test_a_job_blames_no_file_for_its_embedder(tmp_path):
    job = Job(tmp_path)
    tiny_embedder.build(tmp_path / "tiny", files={"onnx/model.onnx": "cut off"})
    job.configure(ingest={"embed": "tiny"})
    with pytest.raises(dharm.InputError, match="cannot be run"):
        job.take("first", RECORDS)


def test_a_corrected_vector_is_a_correction_in_a_job(tmp_path):
    job, records = Job(tmp_path), [{**record, "emb": [1, 2]} for record in RECORDS[:20]]
    job.configure(ingest={"vectors": "emb"})
    job.admit("first", records)
    job.admit("second", [records[0], {**records[1], "emb": [1, -2]}])
    vectors = dict(zip(job.ids, stored(open_corpus(job.home)).tolist(), strict=True))
    assert vectors == {record["id"]: [1, 2] for record in records} | {"d0-1": [1, -2]}
    assert len(job.ids) == 20


def test_another_embedder_is_refused_and_a_copy_is_not(embedder, path, tmp_path, cli, monkeypatch):
    own, other = (tiny_embedder.build(tmp_path / f"e{seed}", seed) for seed in (2, 3))
    corpus = dharm.ingest(path, tmp_path / "c", embed=own)
    foreign = dharm.ingest(path, tmp_path / "d", embed=other)
    with pytest.raises(dharm.InputError, match=r"come from .*e3 .* and the model's from .*e2"):
        open_source(foreign, corpus.schema)
    append = ("ingest", path, "-o", corpus.location, "--append")
    assert "--embed differs" in cli(*append, "--embed", other).err
    copy = own.rename(tmp_path / "copy")
    assert "lacks its files" in cli(*append).err
    shutil.copytree(other, own)
    outcome = cli(*append)
    assert outcome.status == 2 and "holds another model" in outcome.err
    assert dharm.info(corpus.location)["documents"] == len(RECORDS)
    assert cli(*append, "--embed", copy).status == 0
    monkeypatch.setenv("DHARM_EMBEDDER", str(copy))
    assert cli(*append).status == 0
    assert_near(stored(open_corpus(corpus.location))[-1], tiny_embedder.vector(TEXTS[-1], seed=2))


@pytest.mark.parametrize(
    ("files", "absent", "message"),
    [
        ({}, "onnxruntime", "pip install 'dharm[embed]'"),
        ({"onnx/model.onnx": "cut off"}, None, "cannot be run"),
        ({"config.json": "{"}, None, "config.json is damaged"),
        ({"modules.json": [{"type": "own.Pooling", "path": ""}]}, None, "the code of own.Pooling"),
        (
            {"modules.json": [{"type": MODULES + "Dense", "path": "2_Dense"}]},
            "sentence_transformers",
            "pip install 'sentence-transformers>=3'",
        ),
    ],
)
def test_a_model_that_cannot_run_is_refused(
    files, absent, message, path, tmp_path, cli, monkeypatch
):
    if absent:
        monkeypatch.setitem(sys.modules, absent, None)
    folder = tiny_embedder.build(tmp_path / "e", files=files)
    outcome = cli("ingest", path, "-o", tmp_path / "c", "--embed", folder)
    assert outcome.status == 2 and message in outcome.err
    assert names_in(str(tmp_path)) == ["a.jsonl", "e"]


def test_a_missing_folder_and_input_without_text_are_refused(embedder, path, tmp_path):
    with pytest.raises(dharm.InputError, match="there is no folder"):
        dharm.ingest(path, tmp_path / "c", embed=tmp_path / "nowhere")
    with pytest.raises(dharm.InputError, match="--embed does not apply"):
        dharm.ingest(np.ones((3, 3)), tmp_path / "c", embed=embedder)
    with pytest.raises(dharm.InputError, match="--embed needs text"):
        dharm.ingest(pd.DataFrame({"t": ["a;b"]}), tmp_path / "c", tags="t", embed=embedder)


@pytest.mark.skipif(not os.environ.get("DHARM_DOWNLOADS"), reason="set DHARM_DOWNLOADS=1 for 90 MB")
def test_a_model_from_hugging_face(tmp_path):
    texts = ["My card was stolen.", "A thief took my Visa.", "Rain is due tonight.", "rain " * 900]
    corpus = dharm.ingest(pd.Series(texts), tmp_path / "c", embed="Xenova/all-MiniLM-L6-v2")
    vectors, embedder = stored(corpus), open_corpus(corpus.location).schema.embedder
    assert vectors.shape == (4, 384) and len(embedder.revision) == 40
    # From sentence-transformers, with the weights that this model was exported from.
    np.testing.assert_allclose(vectors[0, :4], [-0.07065, 0.08503, 0.03928, 0.01024], atol=1e-4)
    cosines = vectors @ vectors.T
    assert cosines[0, 1] > cosines[0, 2] + 0.3 and cosines[3, 2] > cosines[3, 0]
    np.testing.assert_array_equal(running.embed(embedder, texts[1:2])[0], vectors[1])
