"""A model reads new input as it read what it was trained on."""

import numpy as np
import pandas as pd

import dharm
from tests import planted


def test_fields_kept_apart_are_named_in_the_order_of_training(tmp_path):
    rows = [{"title": row["text"][:19], "text": row["text"]} for row in planted.records(300)]
    path = planted.write(tmp_path / "a.jsonl", rows)
    model = dharm.train(path, topics=3, text=["title", "text"], apart=True)
    renamed = planted.write(tmp_path / "b.jsonl", [{"h": r["title"], "b": r["text"]} for r in rows])
    codes = dharm.transform(model, renamed, text=["h", "b"])
    np.testing.assert_array_equal(codes, dharm.transform(model, path))


def test_a_bare_text_gives_a_model_of_tags_its_tags(tmp_path):
    rows = [{"authors": row["authors"]} for row in planted.records(300)]
    path = planted.write(tmp_path / "a.jsonl", rows)
    model = dharm.train(path, topics=3, tags="authors")
    codes = model.transform_texts(["; ".join(rows[0]["authors"])])
    np.testing.assert_allclose(codes[0], dharm.transform(model, path)[0], atol=1e-5)


def test_an_index_is_adapted_like_any_input(tmp_path, monkeypatch):
    matrix, _ = planted.counts(200)
    model = dharm.train(matrix, topics=3, vocab=planted.WORDS)
    frame, read = pd.DataFrame(matrix.toarray(), columns=planted.WORDS).iloc[:, ::-1], []

    def search(cluster, index, *_):
        read.extend(piece.load().content_hash for piece in index.on(cluster))
        return {}

    monkeypatch.setattr("dharm.analysis.evaluation.score_retrieval", search)
    for index in (matrix, frame):
        dharm.evaluate(model, matrix, index=index)
    np.testing.assert_array_equal(*read)


def test_one_append_without_snippets_does_not_end_them(tmp_path):
    path = planted.write(tmp_path / "a.jsonl", planted.records(20))
    for snippets in (True, False, True):
        corpus = dharm.ingest(path, tmp_path / "corpus", append=True, snippets=snippets)
    assert [shard.snippets for shard in corpus.shards] == [True, False, True]
