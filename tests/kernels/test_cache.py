"""Whatever is wrong with Numba's cache, a kernel still gives its result."""

import errno
import os

import numba
import pytest
from numba.core import caching

from dharm.kernels.simd import kernel


def double(x):
    return 2 * x


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    return tmp_path


def comes_from_the_cache():
    compiled = kernel(double)
    assert compiled(21) == 42
    return bool(compiled.stats.cache_hits)


def flip_a_bit(content):
    at = content.find(b"ELF") + 100 if b"ELF" in content else len(content) - 1
    return content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :]


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("harm", [lambda _: b"", lambda content: content[:40], flip_a_bit])
def test_a_damaged_entry_is_made_again(cache, suffix, harm):
    assert not comes_from_the_cache()
    (path,) = cache.rglob(f"*.{suffix}")
    path.write_bytes(harm(path.read_bytes()))
    assert [comes_from_the_cache(), comes_from_the_cache()] == [False, True]


def test_the_code_for_other_types_is_not_run(cache):
    compiled = kernel(double)
    compiled(1), compiled(1.5)
    for_integers, for_floats = sorted(cache.rglob("*.nbc"))
    for_floats.replace(for_integers)
    assert not comes_from_the_cache()


@pytest.mark.parametrize("step", [(os, "replace"), (caching._CacheLocator, "ensure_cache_path")])
def test_a_cache_that_cannot_be_written_is_done_without(cache, monkeypatch, step):
    def refuse(*arguments):
        raise OSError(errno.EDQUOT, "Disk quota exceeded")

    monkeypatch.setattr(*step, refuse)
    assert [comes_from_the_cache(), comes_from_the_cache()] == [False, False]
