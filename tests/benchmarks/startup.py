"""The CPU that commands take on a tiny corpus, where nearly all of it is start-up.

    python -m tests.benchmarks.startup [OTHER_CHECKOUT]

With another checkout of dharm, the two take turns. Each figure is the least of three runs.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests import planted

RUNS = 3
COMMANDS = (
    "--help",
    "train texts.jsonl -o model --topics 4 --overwrite -q",
    "train texts.jsonl -o model --topics 4 --overwrite -q --workers 2",
    "topics model",
    "transform model texts.jsonl -o codes.csv --overwrite -q",
)


def cpu_seconds(command, checkout, folder):
    before = sum(os.times()[2:4])
    subprocess.run(
        [sys.executable, "-m", "dharm", *command.split()],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": str(checkout)},
        stdout=subprocess.DEVNULL,
        check=True,
    )
    return sum(os.times()[2:4]) - before


def main(scratch, others):
    checkouts = [Path(__file__).parents[2], *(Path(other).resolve() for other in others)]
    folders = [Path(tempfile.mkdtemp(dir=scratch)) for _ in checkouts]
    for folder in folders:
        planted.write(folder / "texts.jsonl", planted.records(1500))
    for command in COMMANDS:
        places = list(zip(checkouts, folders, strict=True))
        runs = [[cpu_seconds(command, *place) for place in places] for _ in range(RUNS)]
        own, *rest = map(min, zip(*runs, strict=True))
        compared = "".join(f", {own / other:.2f} of {other:.2f} s" for other in rest)
        print(f"{own:.2f} s{compared}: dharm {command}", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(scratch, sys.argv[1:])
