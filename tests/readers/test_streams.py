"""Standard input and web addresses. The server is this module's own, on the loopback interface."""

import gc
import io
import json
import os
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest

import dharm
from dharm.errors import DharmError, InputError
from tests import planted
from tests.readers.reading import compressed, opened, parquet, rows, terms, workbook

CLEAN = [("a", ["apple"]), ("b", ["pear"])]
CSV = b"id;text\na;apple\nb;pear\n"
CONTENTS = {
    "csv": CSV,
    "zstd": compressed(".zst", CSV[:12]) + compressed(".zst", CSV[12:]),
    "jsonl": b'{"id": "a", "text": "apple"}\n{"id": "b", "text": "pear"}\n',
    "parquet": parquet({"id": ["a", "b"], "text": ["apple", "pear"]}),
    "xlsx": workbook(Data=[["id", "text"], ["a", "apple"], ["b", "pear"]]),
    "vw": b"a |text apple\nb |text pear\n",
}


@pytest.fixture
def pipe(monkeypatch):
    def pipe(content):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
        return "-"

    return pipe


@pytest.fixture
def serve(monkeypatch):
    """Gives the address of some content. Any other path is not found."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    pages = {}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            serve.asked.append((self.path, self.headers["Authorization"]))
            content, status, headers = pages.get(self.path.partition("?")[0], (b"", 404, {}))
            self.send_response(status)
            for name, value in {"Content-Length": len(content), **headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content)

        def log_message(self, *_):
            pass

    def serve(path, content, status=200, headers=()):
        pages[path] = content, status, dict(headers)
        return f"http://127.0.0.1:{server.server_port}{path}"

    serve.asked = []
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield serve
        server.shutdown()


@pytest.mark.parametrize("format", CONTENTS)
def test_a_stream_is_known_by_its_content(pipe, serve, format):
    assert rows(pipe(CONTENTS[format])) == CLEAN
    assert rows(serve("/export", CONTENTS[format])) == CLEAN


def test_lines_on_standard_input(pipe):
    assert terms(pipe(b"apple, pear\nplum\n")) == [["apple", "pear"], ["plum"]]
    with pytest.raises(InputError, match="standard input, line 2: this row has 3 cells"):
        rows(pipe(b"id,body\na,b,c\n"), text="body")


@pytest.mark.skipif(os.name == "nt", reason="Windows has no /dev/fd")
def test_a_shells_process_substitution():
    read, write = os.pipe()
    os.write(write, CSV)
    os.close(write)
    assert rows(f"/dev/fd/{read}") == rows(f"/dev/fd/{read}") == CLEAN
    os.close(read)


@pytest.mark.parametrize("way", ["pipe", "serve"])
def test_every_command_reads_a_stream(pipe, serve, tmp_path, way):
    lines = "\n".join(map(json.dumps, planted.records(120))).encode()
    (tmp_path / "twin.jsonl").write_bytes(lines)

    def stream():
        return pipe(lines) if way == "pipe" else serve("/a.jsonl", lines)

    model = dharm.train(stream(), topics=3, epochs=2, category="label")
    twin = tmp_path / "twin.jsonl"
    np.testing.assert_array_equal(dharm.transform(model, stream()), dharm.transform(model, twin))
    assert dharm.predict(model, stream(), field="label") == dharm.predict(
        model, twin, field="label"
    )
    assert dharm.evaluate(model, stream()) == dharm.evaluate(model, twin)


def test_a_password_and_a_key_reach_the_server_and_not_the_corpus(serve, tmp_path):
    url = serve("/a.csv", CSV)
    corpus = dharm.ingest(url.replace("//", "//ann:sesame@") + "?key=" + "k" * 300, tmp_path / "c")
    assert serve.asked == [("/a.csv?key=" + "k" * 300, "Basic YW5uOnNlc2FtZQ==")]
    assert corpus.batches[0].inputs == ((url, len(CSV)),)


def test_a_redirect_a_vocabulary_and_a_page_that_changes(serve):
    moved = serve("/old.csv", b"", 302, {"Location": serve("/new.csv", CSV)})
    assert terms(moved, vocab=serve("/words.txt", b"pear\n")) == [[], ["pear"]]
    serve("/new.csv", b"text\nplum\n")
    assert terms(moved) == [["plum"]]


def test_a_fault_in_a_downloaded_vocabulary_names_its_address(serve):
    url = serve("/words.txt", b"pear\npear\n")
    with pytest.raises(InputError, match=f"--vocab {url}, line 2"):
        rows(serve("/a.csv", CSV), vocab=url + "?key=sesame")


def test_a_download_is_removed_after_use(serve, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    source = opened(serve("/a.csv", CSV))
    assert len(list(tmp_path.iterdir())) == 1
    del source
    gc.collect()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("answer", "error", "message"),
    [
        ((b"", 404), InputError, "answered 404"),
        ((b"", 503), DharmError, "answered 503 .*try again later"),
        ((CSV, 200, {"Content-Length": 99}), InputError, "promised 99 bytes and sent 23"),
        ((b"9\r\nid", 200, {"Transfer-Encoding": "chunked"}), InputError, "broke off"),
        ((b"<!DOCTYPE html>", 200, {"Content-Type": "text/html"}), InputError, "is a web page"),
    ],
)
def test_a_failed_download(serve, answer, error, message):
    with pytest.raises(error, match=message) as caught:
        rows(serve("/a.csv", *answer) + "?key=sesame")
    assert type(caught.value) is error and "sesame" not in str(caught.value)
