"""Tell the staging folder of a run that was killed from that of a run that goes on.

A run holds a lock on its folder's root group, and the system drops the lock when the run ends.
Some network file systems keep locks to one machine, so another host's folder must be old as well.
On an object store, age is all there is to go by.
"""

import contextlib
import re
import socket
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import xxhash

from dharm.store import locations

_SECONDS_TO_LOCK = 10.0
_SECONDS_FOR_OTHER_HOSTS = 30 * 86_400.0


def new_stage(target: Path) -> str:
    return str(target.with_name(f".{target.name}.partial-{_host()}-{locations.fresh_name()}"))


@contextlib.contextmanager
def claimed(stage: str) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        if locations.is_local(stage):
            locations.lock(Path(stage, "zarr.json"), stack)
        yield


def remove_stale(target: Path) -> None:
    """Delete what killed runs with the same output have left."""
    pattern = re.compile(rf"\.{re.escape(target.name)}\.partial-([0-9a-f]+)-[0-9a-f]+")
    with contextlib.suppress(OSError):
        for stage in list(target.parent.iterdir()):
            if (match := pattern.fullmatch(stage.name)) and _is_stale(stage, match[1]):
                locations.remove(str(stage))


def remove_stale_objects(location: str, is_published: Callable[[str], bool]) -> None:
    for name in locations.names_in(location):
        stage = locations.join(location, name)
        if not re.fullmatch(r"content-[0-9a-f]+", name) or is_published(stage):
            continue
        system, root = locations.file_system(locations.join(stage, "zarr.json"))
        with contextlib.suppress(OSError, NotImplementedError):
            if time.time() - system.modified(root).timestamp() > _SECONDS_FOR_OTHER_HOSTS:
                locations.remove(stage)


def _is_stale(stage: Path, host: str) -> bool:
    patience = _SECONDS_TO_LOCK if host == _host() else _SECONDS_FOR_OTHER_HOSTS
    if time.time() - stage.stat().st_mtime < patience:
        return False
    root = stage / "zarr.json"
    with contextlib.ExitStack() as stack:  # Where there are no locks, nothing is found stale.
        return not root.exists() or locations.lock(root, stack) is True


def _host() -> str:
    return xxhash.xxh32_hexdigest(socket.gethostname().encode())
