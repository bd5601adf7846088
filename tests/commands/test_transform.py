import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import zarr

import dharm
from tests import planted


@pytest.fixture(scope="module")
def codes(model, new_texts):
    return dharm.transform(model, new_texts)


def test_every_format_has_each_document_in_order(cli, model, new_texts, codes, tmp_path):
    for suffix in ("npy", "csv", "parquet", "zarr"):
        assert cli("transform", model, new_texts, "-o", tmp_path / f"out.{suffix}")[:2] == (0, "")
    ids = [f"d1-{row}" for row in range(300)]
    assert codes.shape == (300, planted.TOPICS)
    assert (np.load(tmp_path / "out.npy") == codes).all()
    for table in (pd.read_csv(tmp_path / "out.csv"), pd.read_parquet(tmp_path / "out.parquet")):
        assert list(table) == ["id", *(f"topic_{k}" for k in range(planted.TOPICS))]
        assert table["id"].tolist() == ids
        np.testing.assert_allclose(table.iloc[:, 1:], codes, rtol=1e-6)
    group = zarr.open_group(tmp_path / "out.zarr", mode="r")
    assert (group["codes"][:] == codes).all()
    assert group["id"][:].tolist() == ids


@pytest.mark.parametrize("kind", ["code", "shares"])
def test_column_k_is_topic_k(model, new_texts, kind):
    origins = np.array([planted.topic_of(topic["words"][0]) for topic in dharm.topics(model)])
    strongest = dharm.transform(model, new_texts, kind=kind).argmax(axis=1)
    assert (origins[strongest] == planted.counts(300, seed=1)[1]).mean() > 0.98


def test_the_other_outputs_are_what_they_claim(model, new_texts):
    loaded = dharm.load(model)
    columns = [planted.WORDS.index(word) for word in loaded.vocabulary_]
    counts = planted.counts(300, seed=1)[0].toarray()[:, columns]
    weights = np.where(counts > 0, 1 + np.log(np.maximum(counts, 1)), 0)
    hidden = weights @ loaded.weights_ / weights.sum(axis=1, keepdims=True)
    kinds = {
        k: dharm.transform(model, new_texts, kind=k) for k in ("hidden", "strengths", "shares")
    }
    np.testing.assert_allclose(kinds["hidden"], hidden, atol=1e-5)
    np.testing.assert_allclose(kinds["strengths"], np.exp(hidden), rtol=1e-4)
    np.testing.assert_allclose(kinds["shares"].sum(axis=1), 1, rtol=1e-5)
    assert kinds["shares"].min() >= 0


def test_another_vocabulary_is_matched_by_word(model, codes, tmp_path):
    order = np.random.default_rng(0).permutation(len(planted.WORDS))
    matrix = scipy.sparse.hstack([np.ones((300, 1)), planted.counts(300, seed=1)[0][:, order]])
    words = ["foreign", *np.array(planted.WORDS)[order]]
    other = dharm.ingest(matrix, tmp_path / "corpus", vocab=words)
    np.testing.assert_allclose(dharm.transform(model, other), codes, atol=1e-4)
    with pytest.raises(dharm.InputError, match="--vocab"):
        dharm.transform(model, matrix)


def test_a_listed_word_with_capitals_matches_a_corpus_of_text(new_texts, tmp_path):
    model = dharm.train(planted.counts(300)[0], topics=6, vocab=[w.title() for w in planted.WORDS])
    codes = dharm.transform(model, dharm.ingest(new_texts, tmp_path / "corpus"))
    assert codes.any()
    np.testing.assert_allclose(codes, dharm.transform(model, new_texts), atol=1e-5)


def test_worker_processes_give_the_same_codes_in_the_same_order(model, tmp_path):
    matrix = planted.counts(50_000, seed=2, length=12)[0]
    corpus = dharm.ingest(matrix, tmp_path / "corpus", vocab=planted.WORDS)
    assert len(corpus.shards) > 3
    assert (dharm.transform(model, corpus, workers=2) == dharm.transform(model, corpus)).all()


def test_documents_without_known_words_keep_their_rows(cli, model, tmp_path):
    texts = ["", None, "the of and", "unheard words", planted.WORDS[0]]
    path = planted.write(tmp_path / "t.jsonl", [{"text": text} for text in texts])
    assert "no known word: 4" in cli("transform", model, path, "-o", tmp_path / "out.npy").err
    assert np.load(tmp_path / "out.npy").any(axis=1).tolist() == [False] * 4 + [True]
    np.testing.assert_allclose(dharm.transform(model, path, kind="shares")[:4], 1 / planted.TOPICS)


def test_ids_stay_text_in_a_spreadsheet(model, tmp_path):
    ids = ["=SUM(A1)", "@cmd", "-12", "007", 'é, "so"']
    path = planted.write(tmp_path / "t.jsonl", [{"id": id, "text": "zzaa"} for id in ids])
    dharm.transform(model, path, tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    written = pd.read_csv(tmp_path / "out.csv", dtype={"id": str})["id"].tolist()
    assert written == ["'=SUM(A1)", "'@cmd", *ids[2:]]


@pytest.mark.parametrize("suffix", ["npy", "csv", "parquet", "zarr"])
def test_an_output_is_never_overwritten_unasked_or_left_half_written(
    cli, model, new_texts, tmp_path, suffix
):
    broken = tmp_path / "broken.jsonl"
    broken.write_text('{"text": "zzaa"}\n' * 20_000 + "{oops\n")
    output = tmp_path / "out" / f"codes.{suffix}"

    def contents():
        return {path: path.read_bytes() for path in output.parent.rglob("*") if path.is_file()}

    assert cli("transform", model, broken, "-o", output).status == 2
    assert not contents()
    assert cli("transform", model, new_texts, "-o", output).status == 0
    before = contents()
    assert "--overwrite" in cli("transform", model, new_texts, "-o", output).err
    assert "20001" in cli("transform", model, broken, "-o", output, "--overwrite").err.replace(
        ",", ""
    )
    assert contents() == before
    assert (
        cli("transform", model, new_texts, "-o", output, "--overwrite", "--kind", "shares")[0] == 0
    )
    assert contents() != before
