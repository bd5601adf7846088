"""How much memory this process and its children may use together."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

ROOT = Path("/")


def memory_limit() -> int:
    """In bytes: the machine's, or less under a container's or a batch job's control group."""
    return min([os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"), *_group_limits()])


def _group_limits() -> Iterator[int]:
    """Those of this process's groups and of all above them, in cgroups v1 and v2.

    Dask reads only the topmost, which misses the limit of a Slurm job or a systemd unit.
    """
    listing = ROOT / "proc/self/cgroup"
    for line in listing.read_text().splitlines() if listing.exists() else []:
        _, controllers, path = line.split(":", 2)
        name = "memory.limit_in_bytes" if controllers else "memory.max"
        for group in (Path(path), *Path(path).parents):
            file = ROOT / "sys/fs/cgroup" / controllers / group.relative_to("/") / name
            with contextlib.suppress(OSError, ValueError):  # No such file, or "max".
                yield int(file.read_text())
