"""The manual's examples run as they are written."""

import csv
import re
import shlex
import subprocess
import sys
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"


def blocks(page, language):
    text = (DOCS / page).read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def test_the_tutorial_leads_from_a_csv_to_a_report(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    making, *commands = blocks("tutorial.md", "sh")
    script = re.fullmatch(r"python - <<'END'\n(.*)END\n", making, re.DOTALL)[1]
    subprocess.run([sys.executable, "-"], input=script, text=True, check=True)
    searches = []
    for line in "".join(commands).splitlines():
        program, *arguments = shlex.split(line)
        status, out, err = cli(*arguments)
        assert (program, status) == ("dharm", 0), err
        searches += [out.splitlines()] if arguments[0] == "search" else []
    assert [len(lines) for lines in searches] == [5] * 5
    assert "signal." in searches[0][0]
    assert "stats." in searches[-1][0]
    assert "SciPy" in Path("report.html").read_text(encoding="utf-8")
    given, written = (
        [row[0] for row in csv.reader(Path(name).read_text(encoding="utf-8").splitlines(True))]
        for name in ("functions.csv", "shares.csv")
    )
    assert given[1:] == written[1:]


def test_the_examples_for_users_of_other_tools_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    names = {}
    for block in blocks("migrating.md", "python"):
        exec(block, names)
    assert capsys.readouterr().out.endswith("['space']\n")
    assert Path("doc-topics.csv").read_text(encoding="utf-8").count('"doc') == 60
