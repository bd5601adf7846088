import shutil

import numpy as np
import pyarrow as pa
import pytest

from dharm.errors import InputError
from dharm.store import chunks
from dharm.store.arrays import read_arrays, read_known, write_arrays

ARRAYS = {
    "weights": np.arange(60, dtype=np.float32).reshape(3, 20).T,
    "block/words": pa.array(["left out", "café", "", "猫"])[1:],
    "none": np.empty((0, 4), np.int64),
    "no words": pa.array([], pa.string()),
    "step": np.array(7),
}


@pytest.fixture
def group(tmp_path, monkeypatch):
    monkeypatch.setattr(chunks, "_CHUNK_BYTES", 100)
    write_arrays(str(tmp_path / "group"), ARRAYS, {"seed": 3})
    return tmp_path / "group"


def test_round_trip(group):
    found, attributes = read_arrays(str(group))
    assert attributes == {"seed": 3}
    assert found.keys() == ARRAYS.keys()
    for name, array in ARRAYS.items():
        if isinstance(array, pa.Array):
            assert found[name].equals(array)
        else:
            np.testing.assert_array_equal(found[name], array, strict=True)


def edit(path):
    path.write_text(path.read_text().replace('"seed": 3', '"seed": 4'))


@pytest.mark.parametrize(
    ("name", "harm"),
    [
        ("weights/c/1/0", lambda path: path.unlink()),
        ("weights/c/1/0", lambda path: path.write_bytes(b"nonsense" * 9)),
        ("weights/c/1/0", lambda path: path.write_bytes(path.read_bytes()[:-9])),
        ("weights/c/1/0", lambda path: path.write_bytes(b"")),
        ("block/words/c/0", lambda path: path.unlink()),
        ("weights/zarr.json", lambda path: path.write_text("{")),
        ("weights", shutil.rmtree),
        ("", shutil.rmtree),
        ("zarr.json", edit),
    ],
)
def test_damage_is_found(group, name, harm):
    harm(group / name)
    with pytest.raises(InputError, match=r"group is damaged .*; train again"):
        read_arrays(str(group), remedy="train again")


def test_a_sound_group_in_the_wrong_place_is_found(group, tmp_path):
    checksum = write_arrays(str(tmp_path / "other"), {"step": np.array(8)})
    with pytest.raises(InputError, match="checksum"):
        read_known(str(group), ["step"], checksum, remedy="")
