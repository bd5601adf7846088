"""dharm beside other tools. All parts take 35 minutes or more on two cores."""

import argparse
import tempfile
from pathlib import Path

from tests.benchmarks import protocol
from tests.benchmarks.peers import quality, showing, speed, tools

PARTS = ("quality", *speed.PARTS)


def main():
    parser = argparse.ArgumentParser("python -m tests.benchmarks.peers", description=__doc__)
    parser.add_argument("parts", nargs="*", help=" ".join(PARTS))
    parser.add_argument("--corpus", action="append", choices=protocol.CORPORA, help="for quality")
    parser.add_argument("--tool", action="append", choices=tools.TOOLS, help="for quality")
    parser.add_argument("--results", type=Path, help="keep fits in this file, and go on from it")
    parser.add_argument("--figure", type=Path, default=Path("build/peers.png"))
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"there is no part {min(unknown)}")
    protocol.data_folder()
    if "MALLET" not in tools.TOOLS:
        print("MALLET is left out: there is no `mallet` on the PATH\n")
    for part in arguments.parts or PARTS:
        with tempfile.TemporaryDirectory() as scratch:
            if part == "quality":
                results = quality.measure(
                    arguments.corpus or protocol.CORPORA,
                    arguments.tool or tools.TOOLS,
                    arguments.results or Path(scratch, "results.jsonl"),
                )
                showing.show(results, arguments.figure)
            else:
                speed.PARTS[part](Path(scratch))


if __name__ == "__main__":
    main()
