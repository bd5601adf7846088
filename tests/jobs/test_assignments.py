"""A job's table of each document's topic."""

import pandas as pd
import pytest

import dharm
from tests import planted


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_the_table_follows_rounds_names_and_deletions(job, suffix):
    read, path = getattr(pd, f"read_{suffix}"), job.folder / f"topics.{suffix}"
    job.configure(export={"assignments": path.name})
    job.take("second", [*planted.records(200, seed=1), {"id": "odd", "text": "nothing known"}])
    found = read(path)
    assert found["id"].tolist() == job.ids
    assert set(found["version"]) == {2}
    assert found["topic"].notna().mean() >= 0.9
    assert found["topic"].isna().iloc[-1]
    assert "least_fit" in dharm.info(job.home)["training"]

    dharm.name(job.home, 0, "NA")
    job.run()
    before = path.read_bytes()
    assert (b"NA" in before) if suffix == "csv" else ("NA" in set(read(path)["label"]))
    named = read(path)
    dharm.delete(job.home, job.ids[0])
    assert read(path).equals(named[1:].reset_index(drop=True))
    if suffix == "csv":
        assert path.read_bytes().splitlines()[1:] == before.splitlines()[2:]

    path.unlink()
    job.run()
    assert read(path)["id"].tolist() == job.ids


def test_it_must_be_a_table_of_its_own(empty):
    for export in ({"assignments": "a.npy"}, {"assignments": "a.csv", "codes": "a.csv"}):
        empty.configure(export=export)
        with pytest.raises(dharm.InputError, match=r"\[export\] assignments"):
            empty.run()
