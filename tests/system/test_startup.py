import subprocess
import sys

INGEST = """
import sys, dharm.cli
assert dharm.cli.program() == 0 and "pandas" not in sys.modules
import pandas
"""


def test_the_command_does_not_load_pandas_and_leaves_it_to_be_had(tmp_path):
    (tmp_path / "a.csv").write_text("text,date\napple,2024-03-14\n")
    arguments = ["ingest", tmp_path / "a.csv", "-o", tmp_path / "corpus", "--time", "date"]
    subprocess.run([sys.executable, "-c", INGEST, *arguments], check=True)
