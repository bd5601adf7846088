"""What was deleted from a plain corpus stays out of it."""

import dharm
from tests import planted


def test_a_plain_corpus_keeps_deleted_documents_out_of_an_append(tmp_path):
    def append(rows):
        path = planted.write(tmp_path / "rows.jsonl", rows)
        return dharm.ingest(path, tmp_path / "corpus", append=True).documents

    rows, others = planted.records(20), planted.records(20, seed=1)
    append(rows + [row | {"id": k} for k, row in enumerate(others)])
    dharm.delete(tmp_path / "corpus", ["d0-3", "7"])
    assert append([rows[3] | {"text": "zzaa"}, {"id": "new", "text": "zzaa"}]) == 39
    assert append([{"text": rows[3]["text"]}, {"text": "zzab"}]) == 40
    assert append([row | {"id": k} for k, row in enumerate(planted.records(20, seed=2))]) == 60
    assert append([row | {"id": k, "title": "Edited"} for k, row in enumerate(others)]) == 79
