"""The manual's examples run as they are written, its links resolve, and it stays short.

Each page runs from top to bottom in a folder of its own, where `sample_files` has made the inputs
that it names. What reaches beyond that folder, for a cluster, a URL or an install, is only parsed:
by the shell, and a dharm command by dharm's own parser too.
"""

import csv
import importlib.util
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from dharm.cli.parser import build_parser
from dharm.jobs.file import read_job
from dharm.parallel.placement import Placement
from tests import sample_files

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
WORD_LIMIT = 14_000
FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^.*<<'(\w+)'\n(?s:.*?)^\1$|^(?:.*\\\n)*[^#\n].*$", re.MULTILINE)
ELSEWHERE = re.compile(r"://|scheduler|python -m|[\s'\"=](/|~/)\w")
LOCAL_PROGRAMS = {"dharm", "python", "cat", "cp", "echo", "grep", "head", "mkdir", "mv", "printf"}

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


class Command(NamedTuple):
    text: str
    pipeline: list[list[str]]  # The words of each program, without comments and redirections.
    needs_shell: bool


def commands(block):
    for match in COMMAND.finditer(block):
        line = match[0].replace("\\\n", " ").partition("\n")[0]
        lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
        lexer.whitespace_split = True
        words, pipeline, needs_shell = iter(lexer), [[]], False
        for word in words:
            if word in ("|", "&&", ";"):
                pipeline.append([])
            elif word in (">", ">>", "<", "<<"):
                needs_shell = bool(next(words))
            else:
                pipeline[-1].append(word)
        has_glob = "*" in re.sub(r"'[^']*'|\"[^\"]*\"|#.*", "", line)
        yield Command(match[0], pipeline, needs_shell or has_glob or len(pipeline) > 1)


def parse(command):
    subprocess.run(["bash", "-n", "-c", command.text], check=True)
    for program, *arguments in command.pipeline:
        if program == "dharm":
            build_parser().parse_args(arguments)
        elif program == "make":
            assert f"\n{arguments[0]}:" in (ROOT / "Makefile").read_text(encoding="utf-8")
        elif program == "python" and arguments[0] == "-m":
            assert importlib.util.find_spec(arguments[1])
        elif "/" in program:
            assert os.access(ROOT / program, os.X_OK)


def run(command, cli):
    """What the command prints."""
    program, *arguments = command.pipeline[0]
    if program == "dharm" and not command.needs_shell:
        status, out, err = cli(*arguments)
    else:
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        shell = ["bash", "-o", "pipefail", "-c", command.text]
        done = subprocess.run(
            shell, env=os.environ | {"PATH": path}, capture_output=True, text=True
        )
        status, out, err = done.returncode, done.stdout, done.stderr
    assert status == 0, f"{command.text}\n{out}{err}"
    return out


def clear_output(words):
    """Examples are often alternatives that write the same store, which dharm would not replace."""
    if "-o" in words and not {"--append", "--overwrite", "--resume"} & set(words):
        name = words[words.index("-o") + 1]
        if Path(name) in Path().iterdir() and Path(name).is_dir():
            shutil.rmtree(name)


def run_page(page, cli, capsys):
    """What each example that could run has printed, by its text."""
    text = page.read_text(encoding="utf-8")
    printed, names = {}, {}
    for match in FENCED.finditer(text):
        language, block = match.groups()
        if language == "toml":  # A job file, under the name that the page last gave.
            job = Path(re.findall(r"\w+\.toml", text[: match.start()])[-1])
            job.write_text(block, encoding="utf-8")
            read_job(job, Placement())
        elif language == "python":
            code = compile(block, page.name, "exec")
            if not ELSEWHERE.search(block):
                sample_files.make_for_python(block)
                exec(code, names)
                printed[block] = capsys.readouterr().out
        elif language == "sh":
            listed = list(commands(block))
            programs = {words[0] for command in listed for words in command.pipeline}
            for command in listed:
                parse(command)
                if programs <= LOCAL_PROGRAMS and not ELSEWHERE.search(command.text):
                    for words in command.pipeline:
                        sample_files.make_for_command(words)
                        clear_output(words)
                    printed[command.text] = run(command, cli)
        else:
            assert not language, f"examples in {language} are not run"
    return printed


def check_tutorial(printed):
    searches = [out.splitlines() for text, out in printed.items() if "dharm search" in text]
    assert [len(lines) for lines in searches] == [5] * 5
    assert "signal." in searches[0][0]
    assert "stats." in searches[-1][0]
    assert "SciPy" in Path("report.html").read_text(encoding="utf-8")
    given, written = (
        [row[0] for row in csv.reader(Path(name).read_text(encoding="utf-8").splitlines(True))]
        for name in ("functions.csv", "shares.csv")
    )
    assert given[1:] == written[1:]


def check_migrating(printed):
    assert list(printed.values())[-1] == "['space']\n"
    rows = Path("doc-topics.csv").read_text(encoding="utf-8").splitlines()
    assert len(rows) == 1 + sample_files.DOCUMENTS


def check_jobs(printed):
    assert all(Path(f"codes-{version}.parquet").exists() for version in (1, 2))
    assert "aside" in printed["dharm batches news"]


RESULTS = {"tutorial": check_tutorial, "migrating": check_migrating, "jobs": check_jobs}


@each_page
def test_the_examples_run(page, cli, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    printed = run_page(page, cli, capsys)
    if page.stem in RESULTS:
        RESULTS[page.stem](printed)


def prose(page):
    return FENCED.sub("", page.read_text(encoding="utf-8"))


def links(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
        name, _, anchor = link.partition("#")
        yield (page.parent / name).resolve() if name else page, anchor


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_the_links_resolve(page):
    for target, anchor in links(page):
        assert target.exists()
        assert not anchor or anchor in anchors(target), target


def test_the_readme_leads_to_every_page():
    assert {page.resolve() for page in PAGES[1:]} <= {target for target, _ in links(PAGES[0])}


def test_the_paths_that_the_manual_names_exist():
    for page in PAGES:
        for path in re.findall(r"`((?:dharm|tests|cluster|jobs)/[\w./-]*)`", prose(page)):
            assert (ROOT / path).exists(), page


def test_the_pages_that_the_code_names_exist():
    for folder in ("dharm", "cluster", "jobs", "tests/benchmarks"):
        for path in (ROOT / folder).rglob("*"):
            if path.is_file() and "__pycache__" not in path.parts:
                for page in re.findall(rb"docs/[\w-]+\.md", path.read_bytes()):
                    assert (ROOT / page.decode()).exists(), path


def test_the_manual_stays_short():
    assert sum(len(page.read_text(encoding="utf-8").split()) for page in PAGES) <= WORD_LIMIT
