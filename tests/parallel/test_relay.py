"""Input that cannot be split is read by a worker, not by the client."""

import gzip
import itertools
import json
import os

import pytest
import scipy.sparse

import dharm
from dharm.corpus import dividing
from dharm.parallel.cluster import connect
from dharm.parallel.placement import Placement
from tests import planted


def checksums(corpus):
    return [shard.checksum for shard in corpus.shards]


def test_compressed_input_never_reaches_the_client(processes, pair, model, monkeypatch, caplog):
    folder, place = processes.folder, {"scheduler": str(processes.scheduler_file)}
    rows = itertools.islice(itertools.cycle(planted.records(50)), 40_000)
    lines = "".join(
        json.dumps({"text": row["text"][:30] + " é"}, ensure_ascii=False) + "\n" for row in rows
    )
    (folder / "t.jsonl.gz").write_bytes(gzip.compress(lines.encode("cp1252")))
    (folder / "bad.jsonl.gz").write_bytes(gzip.compress((lines + "{oops\n").encode()))
    scipy.sparse.save_npz(folder / "m.npz", planted.counts(40_000, length=5)[0])
    names = ("t.jsonl.gz", "m.npz")
    expected = [checksums(dharm.ingest(folder / n, folder / f"{n}.here")) for n in names]
    codes = dharm.transform(model, folder / names[0])
    caplog.clear()

    def refuse(*arguments):
        raise AssertionError("the client is reading the input")

    monkeypatch.setattr(dividing, "LARGEST_PART", 0)
    monkeypatch.setattr(dividing, "read", refuse)
    monkeypatch.setattr("dharm.readers.npz.cut_window", refuse)
    found = [checksums(dharm.ingest(folder / n, folder / f"{n}.there", **place)) for n in names]
    assert found == expected
    assert min(map(len, found)) > 2
    assert "t.jsonl.gz is not UTF-8" in caplog.text
    assert (dharm.transform(model, folder / names[0], **place) == codes).all()
    with pytest.raises(dharm.InputError, match=r"line 40,?001"):
        dharm.ingest(folder / "bad.jsonl.gz", folder / "bad", **place)


def test_a_lost_reader_is_replaced(processes, pair):
    def numbers():
        return ((number, os.getpid()) for number in range(30))

    results = []
    with connect(Placement(scheduler=str(processes.scheduler_file)), 0) as cluster:
        items = cluster.relay(numbers, report=lambda: None, hear=lambda report: None)
        for result in cluster.map(lambda item: item, items):
            results.append(result)
            if len(results) == 8:
                next(worker for worker in pair if worker.pid == result[1]).kill()
    assert [number for number, _ in results] == list(range(30))
    assert {pid for _, pid in results} == {worker.pid for worker in pair}
