"""dharm beside other tools: `python -m tests.benchmarks.peers --help`."""
