"""What `import dharm` promises."""

import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

import dharm

ROOT = Path(__file__).parents[1]

PROGRAM = """
import numpy as np
import dharm

model = dharm.train(["a.csv", "b.csv"], "model", topics=20, text=["title", "body"], vocab={0: "a"})
dharm.transform(model, np.ones((2, 2)), kind="shares").sum()
dharm.evaluate("model", [[(0, 1)]], index=dharm.ingest("a.csv", "corpus"))["gain"]
dharm.Searcher("model", "corpus").search(like=7)[0]["id"].upper()
dharm.train("a.csv", topic=20)  # wrong
dharm.train("a.csv", topics="20")  # wrong
dharm.train(20)  # wrong
dharm.topics(20)  # wrong
dharm.topics(model)[0]["wrods"]  # wrong
dharm.Searcher("model", indx="index")  # wrong
dharm.report("model", "report.html", title=1)  # wrong
dharm.run("job.toml", workers="2")  # wrong
dharm.trian  # wrong
"""


def test_the_public_names_are_all_there():
    assert [name for name in dharm.__all__ if not hasattr(dharm, name)] == []


@pytest.mark.parametrize(
    "imports",
    [
        "import dharm.report.notebook",
        "import dharm; dharm.report; import dharm.report.notebook",
        "from dharm import report; from dharm.report import notebook; import dharm.report",
    ],
)
def test_report_is_the_function_whenever_the_package_of_that_name_is_imported(imports):
    check = (
        "import dharm; from dharm import report; print(dharm.report is report, callable(report))"
    )
    command = [sys.executable, "-c", f"{imports}; {check}"]
    assert subprocess.check_output(command, cwd=ROOT, text=True) == "True True\n"


def test_no_other_module_has_the_name_of_a_public_function():
    assert {path.stem for path in (ROOT / "dharm").iterdir()} & set(dharm.__all__) == {"report"}


def test_no_two_classes_share_a_name():
    sources = (path.read_text(encoding="utf-8") for path in (ROOT / "dharm").rglob("*.py"))
    names = Counter(
        name for text in sources for name in re.findall(r"(?m)^ *class _*(\w+)[(:]", text)
    )
    assert names["TopicModel"] == 1
    assert [name for name, count in names.items() if count > 1] == []


def test_a_small_ingest_imports_no_heavy_library(tmp_path):
    (texts := tmp_path / "a.txt").write_text("The ferry was cancelled")
    check = "import sys, dharm.cli; dharm.cli.main(sys.argv[1:]); print(*sys.modules)"
    command = [sys.executable, "-c", check, "ingest", texts, "-o", tmp_path / "corpus"]
    imported = set(subprocess.check_output(command, cwd=ROOT, text=True).split())
    assert imported & {"zarr", "numba", "dask", "scipy.sparse", "sklearn"} == {"zarr"}


def test_training_in_one_process_needs_no_scheduler_and_leaves_no_event_loop(corpus, tmp_path):
    check = """
import sys, threading, dharm.cli
assert dharm.cli.main(sys.argv[1:]) == 0
print(*sys.modules, *(thread.name.replace(" ", "-") for thread in threading.enumerate()))
"""
    command = [sys.executable, "-c", check, "train", corpus, "-o", tmp_path / "a", "--topics", "3"]
    found = set(subprocess.check_output(command, cwd=ROOT, text=True).split())
    assert found & {"numba", "distributed", "sklearn", "dharm-loop"} == {"numba"}


def test_stored_kernels_run_without_the_compiler():
    count = "Tokeniser().count(['fig plum fig ' * 100_000]).data.tolist()"
    above = "WordScores(np.arange(3, dtype=np.float32)).above(0.5).tolist()"  # It calls NumPy.
    check = f"""
import sys, numpy as np
from dharm.analysis.search.ranking import WordScores
from dharm.text.tokeniser import Tokeniser
print({count}, {above}, 'numba.np.linalg' in sys.modules)
"""
    command = [sys.executable, "-c", check]
    outputs = [subprocess.check_output(command, cwd=ROOT, text=True) for _ in range(2)]
    assert outputs[1] == "[200000.0, 100000.0] [1, 2] False\n"


def test_a_type_checker_finds_the_mistakes_in_a_program_and_no_others(tmp_path):
    pytest.importorskip("mypy")
    assert (ROOT / "dharm/py.typed").exists()
    (program := tmp_path / "program.py").write_text(PROGRAM)
    command = [sys.executable, "-m", "mypy", program]  # It shares the cache of `make lint`.
    found = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout
    errors = [line for line in found.splitlines() if "program.py" in line and ": error:" in line]
    wrong = {n for n, line in enumerate(PROGRAM.splitlines(), 1) if line.endswith("# wrong")}
    assert {int(line.split(":")[1]) for line in errors} == wrong, found
