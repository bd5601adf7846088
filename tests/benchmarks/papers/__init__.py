"""The experiments of the two papers. Run them with `python -m tests.benchmarks.papers`."""
