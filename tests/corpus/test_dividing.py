"""Workers that read their own parts of a file give the pieces, or the error, of one pass."""

import gzip
import json
import logging
import pickle
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from dharm.corpus import dividing, pieces
from dharm.corpus.sources import open_for_ingest
from dharm.errors import InputError
from dharm.readers import arrow, files, matrices, npz
from dharm.readers.settings import IngestSettings
from tests.readers import reading

COUNTS = sp.csr_array(np.random.default_rng(0).poisson(0.6, (43, 9)) * (np.arange(43) % 7)[:, None])
JSONL = "".join(json.dumps({"text": "secret " * (n % 5) + "otter"}) + "\n" for n in range(40))
CSV = "Title\nlabel,text\n" + 'a,"secret,\n""kiln"",x\n\nfig"\nb,café\n' * 20


class Workers:
    """Everything crosses as a pickle, as it would to another process."""

    in_process = remote = False

    def __init__(self):
        self.traffic = b""

    def workers(self):
        return ["one", "two"]

    def map(self, function, items):
        return (self._carry(self._carry(function)(self._carry(item))) for item in items)

    def _carry(self, value):
        self.traffic += (message := pickle.dumps(value))
        return pickle.loads(message)


@pytest.fixture(autouse=True)
def small_sections(monkeypatch):
    monkeypatch.setattr(dividing, "PART_BYTES", 24)
    monkeypatch.setattr(dividing, "TASK_BYTES", 96)
    monkeypatch.setattr(dividing, "LARGEST_PART", 30)
    monkeypatch.setattr(pieces, "PIECE_CHARACTERS", 150)
    for module in (pieces, matrices, npz):
        monkeypatch.setattr(module, "MOST_DOCUMENTS", 7)
    monkeypatch.setattr(matrices, "PIECE_ENTRIES", 16)


def plain(documents):
    return documents.ids.to_pylist(), documents.content_hash.tolist()


def outcome(pieces):
    try:
        return [plain(piece.load()) for piece in pieces]
    except InputError as error:
        return str(error)


def compare(inputs):
    """What both ways give, and all that the client sent or received."""
    source, workers = open_for_ingest(inputs, IngestSettings()), Workers()
    shared = outcome(workers._carry(piece) for piece in source.on(workers))
    assert shared == outcome(source)
    return shared, workers.traffic


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("name", "text"),
    [("a.jsonl", JSONL), ("a.csv", CSV), ("a.txt", "secret\n\n\u2003\ncafé\n" * 20 + "\n" * 60)],
    ids=["jsonl", "csv", "lines"],
)
def test_no_text_passes_through_the_client(tmp_path, name, text, end):
    (tmp_path / name).write_bytes(text.replace("\n", end).encode())
    pieces, traffic = compare(tmp_path / name)
    assert isinstance(pieces, list) and len(pieces) > 4
    assert b"secret" not in traffic


LINES = {
    "a.ldac": "".join(f"2 {n % 5}:1 7:{n + 1}\n" for n in range(40)),
    "a.svmlight": "# note\n" + "".join(f"{n % 2} {n % 5 + 1}:2 # id{n}\n" for n in range(40)),
    "a.vw": "".join(f"d{n} secret:{n} |author a{n % 3}\n" for n in range(40)),
    "a.mallet": "".join(f"d{n} X {'secret ' * (n % 4)}\n" for n in range(40)),
    "a.uci": "40\n5\n40\n" + "".join(f"{n + 1} {n % 5 + 1} 2\n" for n in range(40)),
}


@pytest.mark.parametrize("name", LINES)
def test_workers_read_other_tools_files(tmp_path, name):
    (tmp_path / name).write_text(LINES[name])
    pieces, traffic = compare(tmp_path / name)
    assert isinstance(pieces, list) and len(pieces) > 4 and b"secret" not in traffic


@pytest.mark.parametrize("largest", [500, 10])
def test_workers_read_row_groups_unless_they_are_huge(tmp_path, monkeypatch, largest):
    monkeypatch.setattr(dividing, "PART_BYTES", 200)
    monkeypatch.setattr(arrow, "BATCH_RECORDS", 4)
    monkeypatch.setattr(dividing, "LARGEST_PART", largest)
    columns = {"text": [f"secret {'x' * n}" for n in range(40)]}
    (tmp_path / "a.parquet").write_bytes(reading.parquet(columns, row_group_size=11))
    pieces, traffic = compare(tmp_path / "a.parquet")
    assert [name for ids, _ in pieces for name in ids] == list(map(str, range(40)))
    assert (b"secret" in traffic) == (largest == 10)


def test_workers_read_a_folder_and_the_client_gives_their_warnings(tmp_path, caplog):
    for number in range(20):
        (tmp_path / f"{number:02}.txt").write_bytes("secret café.".encode("cp1252"))
    workers = Workers()
    pieces = list(open_for_ingest(tmp_path, IngestSettings()).on(workers))
    assert "00.txt is not UTF-8" in caplog.text
    assert b"secret" not in workers.traffic + pickle.dumps(pieces)
    assert outcome(pieces) == compare(tmp_path)[0]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", (JSONL + "{\n" + JSONL).encode(), "line 41: this is not valid JSON"),
        ("a.jsonl", JSONL.encode() + b"\xff\n" + JSONL.encode(), "line 41: byte 0xff"),
        ("a.csv", (CSV + "a,b,c\n" + CSV[6:]).encode(), "line 103: this row has 3 cells"),
        ("a.csv", (CSV + 'a,"b\n' + "a,b\n" * 40).encode(), "line 103: a quoted cell is never"),
    ],
    ids=["json", "byte", "cells", "quote"],
)
def test_an_error_has_its_true_line(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    assert message in compare(tmp_path / name)[0]


CELLS = ["fig", "", '"a\nb"', '"pear,\n\n""x"",\n"', 'sa"y', '"', '"kiln" oak', '"\n,\n"']


@settings(derandomize=True, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck))
@given(st.lists(st.tuples(*[st.sampled_from(CELLS)] * 2), min_size=8, max_size=25))
@pytest.mark.parametrize(("name", "separator"), [("a.csv", ","), ("a.tsv", "\t")])
def test_any_quoting_is_read_alike(tmp_path, name, separator, rows):
    (tmp_path / name).write_text("\n".join(map(separator.join, [("x", "text"), *rows])))
    source = open_for_ingest(tmp_path / name, IngestSettings())
    assert outcome(source.on(Workers())) == outcome(source)


def test_several_compressed_files_are_streamed_by_workers(tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.jsonl.gz").write_bytes(gzip.compress(JSONL.encode()))
    source = open_for_ingest(tmp_path, IngestSettings())
    bundles, cursor = list(source.bundles(Workers())), {}
    assert len(bundles) == 2 and b"secret" not in pickle.dumps(bundles)
    found = [plain(p.documents(p.records(cursor), False)[0]) for some in bundles for p in some]
    (tmp_path / "twin.jsonl").write_text(JSONL * 2)
    assert found == outcome(source) == compare(tmp_path / "twin.jsonl")[0]


def test_the_client_sends_what_workers_do_not_see(tmp_path, monkeypatch, caplog):
    (tmp_path / "a.jsonl").write_text(JSONL)
    monkeypatch.setattr(files.InputFile, "is_in_sight", lambda file: False)
    with caplog.at_level(logging.WARNING):
        assert b"secret" in compare([tmp_path / "a.jsonl"] * 2)[1]
    assert "the workers do not see" in caplog.text


def test_a_file_that_changes_is_refused(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.jsonl").write_text(JSONL)
    pieces = list(open_for_ingest("a.jsonl", IngestSettings()).on(Workers()))
    monkeypatch.chdir("/")
    assert len(outcome(pieces)) == len(pieces)
    (tmp_path / "a.jsonl").write_text(JSONL[:90])
    assert outcome(pieces).startswith("a.jsonl changed while it was read")


@pytest.mark.parametrize("how", ["npz", "by row", "by column"])
def test_matrices_give_the_same_pieces_to_workers(tmp_path, how):
    path = tmp_path / ("a.npz" if how == "npz" else "a.mtx")
    if how == "npz":
        sp.save_npz(path, COUNTS, compressed=False)
    else:
        scipy.io.mmwrite(path, COUNTS if how == "by row" else COUNTS.tocsc())
    assert compare(path)[0] == outcome(open_for_ingest(COUNTS, IngestSettings()))


def test_damage_deep_in_a_matrix_is_found(tmp_path):
    sp.save_npz(tmp_path / "a.npz", sp.csr_array(np.ones((50, 40))), compressed=False)
    content = bytearray((tmp_path / "a.npz").read_bytes())
    content[content.rindex(np.float64(1).tobytes()) + 5] ^= 1
    (tmp_path / "a.npz").write_bytes(content)
    assert "damaged" in compare(tmp_path / "a.npz")[0]
    lines = ["%%MatrixMarket matrix coordinate real general", "9 9 41", *["1 1 1"] * 40, "2 2 -1"]
    (tmp_path / "a.mtx").write_text("\n".join(lines))
    assert "line 43" in compare(tmp_path / "a.mtx")[0]
