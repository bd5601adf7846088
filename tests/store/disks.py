"""Storage that fails on cue, and a search of all that a store holds."""

import contextlib
import errno
import io
import itertools
import os
from pathlib import Path

import pyarrow as pa
import pytest
from numcodecs import Blosc

import dharm
from dharm.store import locations

_CHANGES = ("replace", "rename", "link", "unlink", "rmdir")


class Killed(RuntimeError):
    pass


@contextlib.contextmanager
def failing_after(changes, place, how="killed"):
    """Lets so many changes reach the storage at `place`, and yields a list of all that were tried.

    After a kill none does, so nothing is cleared away. A full disk still lets files be removed.
    """
    tried = []

    def attempt(name):
        tried.append(name)
        if len(tried) > changes and how == "killed":
            raise Killed
        if len(tried) > changes and name in ("replace", "link", "put_object"):
            raise OSError(errno.ENOSPC, "No space left on device")

    def guarded(name, real):
        return lambda *arguments, **options: (attempt(name), real(*arguments, **options))[1]

    with pytest.MonkeyPatch.context() as patch:
        if locations.is_local(str(place)):
            for name in _CHANGES:
                patch.setattr(os, name, guarded(name, getattr(os, name)))
        else:
            system = type(locations.file_system(place)[0])
            call = system._call_s3

            async def request(self, method, *arguments, **options):
                if method.startswith(("put", "delete")):
                    attempt(method)
                return await call(self, method, *arguments, **options)

            patch.setattr(system, "_call_s3", request)
        try:
            yield tried
        except (Killed, dharm.DharmError):
            if len(tried) <= changes:
                raise


def moments(tried, most):
    """Numbers of changes after which to fail: at each commit, and evenly spread between them."""
    commits = [k + after for k, name in enumerate(tried) if name == "link" for after in (0, 1)]
    return sorted({*commits[-most:], *range(1, len(tried), len(tried) // most + 1), len(tried) - 1})


def files_of(place):
    system, path = locations.file_system(str(place))
    names = system.find(path)
    contents = system.cat_ranges(names, [None] * len(names), [None] * len(names)) if names else []
    return {name.removeprefix(f"{path}/"): one for name, one in zip(names, contents, strict=True)}


def restore(place, files):
    """Leave these files at `place`, and no others."""
    if locations.is_local(str(place)):
        locations.remove(str(place))
        for name, content in files.items():
            locations.replace_file(f"{place}/{name}", content)
        return
    system, path = locations.file_system(place)
    wanted = {f"{path}/{name}": content for name, content in files.items()}
    if others := sorted(set(system.find(path)) - wanted.keys()):
        system.rm(others)
    system.pipe(wanted)


def holding(place, *texts):
    """The files that hold any of these texts, however they are compressed."""
    wanted = [text.encode() for text in texts]
    plain = itertools.starmap(_plain, files_of(place).items())
    return [name for name, content in plain if any(text in content for text in wanted)]


def _plain(name, content):
    if "c" in Path(name).parts[-3:-1] and name[-1].isdigit():
        content = bytes(Blosc().decode(content))
    elif name.endswith(".arrows"):
        content = str(
            pa.ipc.open_stream(io.BytesIO(content)).read_next_batch().to_pydict()
        ).encode()
    return name, name.encode() + content
