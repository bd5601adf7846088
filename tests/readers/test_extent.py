import gzip

import pandas as pd
import pytest

from dharm.corpus.sources import open_for_ingest
from dharm.readers import extent
from dharm.readers.settings import IngestSettings
from tests import planted

TABLE = pd.DataFrame(planted.records(4000))[["id", "text"]]


@pytest.mark.parametrize("name", ["a.jsonl", "a.jsonl.gz", "a.csv", "a.parquet"])
def test_the_estimate_is_near_the_number_of_documents(name, tmp_path, monkeypatch):
    monkeypatch.setattr(extent, "_BYTES", 1 << 18)
    table = TABLE.assign(text=TABLE.text.str.replace(" ", "\n", n=2))
    for number in range(5):
        path = tmp_path / f"{number}{name}"
        if "jsonl" in name:
            table.to_json(path, orient="records", lines=True)
        else:
            (table.to_csv if name == "a.csv" else table.to_parquet)(path)
    expected = open_for_ingest(tmp_path, IngestSettings()).expected()
    assert expected == pytest.approx(5 * len(TABLE), rel=0.1)


def test_there_is_no_estimate_of_a_json_array_or_a_damaged_file(tmp_path):
    TABLE[:9].to_json(tmp_path / "a.json", orient="records")
    (tmp_path / "b.jsonl.gz").write_bytes(gzip.compress(b'{"text": "fig"}\n{"text": fig}\n'))
    for path in tmp_path.iterdir():
        assert open_for_ingest(path, IngestSettings()).expected() is None
