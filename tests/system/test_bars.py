"""Progress as a terminal, a log and a notebook show it."""

import contextlib
import itertools
import logging
import os
import pty
import re
import sys
import termios
import threading
import types

import pyte
import pytest
from jupyter_client.manager import start_new_kernel

import dharm
from dharm.cli import main
from dharm.system import bars
from tests.parallel.processes import wait_for

BAR = r"{} +\d+%\|[^|]+\| [\d,]+ (documents|steps), [\d.]+[kMGT]?/s, \d\d:\d\d left"


@pytest.fixture
def slow(monkeypatch):
    """All work is long enough for a bar."""
    monkeypatch.setattr(bars, "DELAY_SECONDS", 0)
    monkeypatch.setattr(bars, "REDRAW_SECONDS", 0)
    monkeypatch.setattr(bars, "LINE_SECONDS", 600)
    monkeypatch.setattr("dharm.kernels.cache._announce_compiling", lambda: None)


@pytest.fixture(autouse=True)
def logger_as_it_is_at_first():
    with contextlib.ExitStack() as stack:
        stack.callback(bars.log.setLevel, bars.log.level)
        bars.log.setLevel(logging.NOTSET)
        yield


@contextlib.contextmanager
def terminal(columns=200):
    """Stderr is a terminal. Afterwards, `sent` is all that it got and `lines` what it shows."""
    outer, inner = pty.openpty()
    termios.tcsetwinsize(inner, (50, columns))
    received, seen = bytearray(), types.SimpleNamespace()

    def receive():
        with contextlib.suppress(OSError), os.fdopen(outer, "rb", buffering=0) as stream:
            while block := stream.read(4096):
                received.extend(block)

    (reader := threading.Thread(target=receive)).start()
    seen.received = received
    with os.fdopen(inner, "w", encoding="utf-8") as stream, contextlib.redirect_stderr(stream):
        yield seen
    reader.join()
    pyte.ByteStream(screen := pyte.Screen(columns, 50)).feed(bytes(received))
    seen.sent = received.decode()
    seen.lines = [line.rstrip() for line in screen.display if line.strip()]


def in_terminal(*arguments):
    with terminal() as seen:
        seen.status = main(list(map(str, arguments)))
    return seen


def test_training_draws_each_stage_and_leaves_only_its_messages(slow, texts, tmp_path, cli):
    seen = in_terminal("train", texts, "-o", tmp_path / "a", "--topics", 4)
    for stage in ("ingesting", "counting words", "starting", "training", "reading out topics"):
        assert re.search(BAR.format(stage), seen.sent), stage
    logged = cli("train", texts, "-o", tmp_path / "b", "--topics", 4).err.splitlines()
    assert [line.split()[0] for line in seen.lines] == [line.split()[0] for line in logged]


@pytest.mark.parametrize(
    ("command", "stage"),
    [
        ("transform {model} {texts} -o {out}.csv", "coding"),
        ("assign {model} {corpus} -o {out}.csv", "assigning topics"),
        ("predict {model} {texts} --field label -o {out}.csv", "predicting"),
        ("evaluate {model} {texts} --json", "scoring"),
        ("search {model} {corpus} word --index {out} --json", "indexing"),
        ("trends {model} {corpus} --period month --json", "summing shares"),
        ("export {corpus} -o {out}.npz", "exporting"),
        ("ingest {texts} -o {out} --embed {embedder}", "embedding"),
    ],
)
def test_every_long_command_has_a_bar(
    slow, command, stage, rich_model, rich_corpus, new_texts, embedder, tmp_path, capsys
):
    places = {"model": rich_model, "corpus": rich_corpus, "texts": new_texts, "embedder": embedder}
    seen = in_terminal(*command.format(**places, out=tmp_path / "out").split())
    assert seen.status == 0, seen.lines
    assert re.search(BAR.format(stage), seen.sent)
    assert not any("|" in line for line in seen.lines)
    assert stage not in capsys.readouterr().out


def test_the_bar_of_wide_codes_moves_with_each_slice(slow, monkeypatch, model, corpus):
    monkeypatch.setattr("dharm.analysis.coding.WIDE", 1)
    monkeypatch.setattr("dharm.analysis.coding.ENTRIES_AT_ONCE", 1000)
    with terminal() as seen:
        dharm.transform(model, corpus)
    assert len(set(re.findall(r"coding +(\d+)%", seen.sent))) > 3


def test_a_narrow_terminal_has_the_whole_bar_even_after_a_line_for_logs(slow, monkeypatch):
    monkeypatch.setattr(bars, "LINE_SECONDS", 0)
    bars.log.setLevel(logging.INFO)
    with terminal(80) as seen, bars.Bar("reading out topics", 20_000_000) as bar:
        bar.advance(12_345_678)
        print("\nbelow", file=sys.stderr, flush=True)  # It leaves the bar's line as it is now.
    assert re.fullmatch(BAR.format("reading out topics"), seen.lines[0])


def test_a_clock_fills_the_time_between_bars_and_messages(slow, monkeypatch):
    def ticks():
        before = seen.received.count(b"so far")
        wait_for(lambda: seen.received.count(b"so far") > before, "the clock")

    def report(**options):
        ticks()
        with bars.clock(), bars.Bar("reading", 10) as bar:
            bar.advance(4)
            bar.advance(4)
        ticks()
        monkeypatch.setattr(bars, "DELAY_SECONDS", 600)
        bars.log.info("done")

    monkeypatch.setattr(bars, "TICK_SECONDS", 0.001)
    monkeypatch.setattr("dharm.commands.report.report", report)
    with terminal() as seen:
        main(["report", "model", "-o", "report.html"])
    before, during, after = re.split(r"reading  [48]0%", seen.sent)
    assert re.search(r"working, \d\d:\d\d so far\r +\r", before)
    assert "so far" not in during and "so far" in after
    assert seen.lines == ["done"]


def test_short_work_draws_nothing(monkeypatch):
    monkeypatch.setattr(bars, "DELAY_SECONDS", 600)
    with terminal() as seen:
        assert list(bars.tracked("abc", "reading", 3)) == ["a", "b", "c"]
    assert seen.sent == ""


def test_quiet_draws_nothing(slow, model, new_texts, tmp_path):
    assert in_terminal("transform", model, new_texts, "-o", tmp_path / "a.csv", "-q").sent == ""


@pytest.mark.parametrize(
    ("level", "is_drawn"), [(logging.NOTSET, True), (logging.INFO, True), (logging.WARNING, False)]
)
def test_python_draws_unless_the_logger_is_set_higher(slow, model, new_texts, level, is_drawn):
    bars.log.setLevel(level)
    with terminal() as seen:
        dharm.transform(model, new_texts)
    assert ("coding" in seen.sent, seen.lines) == (is_drawn, [])


def test_a_log_gets_plain_lines(slow, monkeypatch, model, corpus, tmp_path, cli):
    monkeypatch.setattr(bars, "LINE_SECONDS", 0)
    err = cli("transform", model, corpus, "-o", tmp_path / "a.csv").err
    assert re.match(r"coding: 1,500 documents, [\d,]+ a second\n", err)
    assert err.replace("\n", "").isprintable()
    assert "a second" not in in_terminal("transform", model, corpus, "-o", tmp_path / "b.csv").sent


def test_a_line_gives_the_time_left_of_a_resumed_stage(monkeypatch, caplog):
    clock = types.SimpleNamespace(monotonic=lambda: now, time=lambda: now)
    monkeypatch.setattr(bars, "time", clock)
    now = 0
    with caplog.at_level(logging.INFO, "dharm"), bars.Bar("coding", lambda: 9000, done=1000) as bar:
        for now in (5, 10, 15):  # noqa: B007
            bar.advance(100)
    assert caplog.messages == ["coding: 1,200 documents, 20 a second, 6 min left"]


def test_a_message_through_any_handler_has_a_line_of_its_own(slow):
    with terminal() as seen:
        bars.log.addHandler(handler := logging.StreamHandler())
        for letter in bars.tracked("abc", "reading", lambda: None):
            bars.log.warning(letter)
        bars.log.removeHandler(handler)
    assert "reading: 2 documents" in seen.sent
    assert seen.lines == ["a", "b", "c"]


@pytest.mark.parametrize("fault", [KeyboardInterrupt(), dharm.DharmError("the disk is full")])
def test_a_fault_leaves_no_bar(slow, monkeypatch, fault):
    def report(**options):
        held = bars.tracked(itertools.count(), "reading", 10)  # The traceback keeps it open.
        next(held), next(held)
        raise fault

    monkeypatch.setattr("dharm.commands.report.report", report)
    seen = in_terminal("report", "model", "-o", "report.html")
    assert "reading  10%" in seen.sent
    assert seen.lines in (["dharm: interrupted"], ["dharm: error: the disk is full"])


CELL = """
from dharm.system import bars
bars.DELAY_SECONDS, bars.REDRAW_SECONDS = 1e-6, 0
with bars.Bar("training", 10, "steps") as bar:
    bar.advance(4)
"""


def test_a_notebook_shows_a_bar_and_wipes_it(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    manager, client = start_new_kernel()
    messages = []
    try:
        client.execute_interactive(CELL, output_hook=messages.append, timeout=60)
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
    streams = [one["content"] for one in messages if one["msg_type"] == "stream"]
    assert {stream["name"] for stream in streams} == {"stdout"}
    sent = "".join(stream["text"] for stream in streams)
    assert re.search(BAR.format("training"), sent)
    assert re.search(r"left\r +\r$", sent)
