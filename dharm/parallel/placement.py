"""The options that say where a job runs, and how many workers a local job deserves."""

import os
from dataclasses import dataclass
from typing import Any, Protocol, Self, TypeAlias

from dharm.errors import InputError
from dharm.options import Settings, option

# A worker process takes about two seconds to start, so it must be given more work than that.
SECONDS_PER_WORKER = 4.0


class DaskClient(Protocol):
    """`distributed.Client`, described so that type annotations need not import Dask."""

    def scheduler_info(self) -> Any: ...


class DaskCluster(Protocol):
    """A `LocalCluster`, or a cluster of dask-jobqueue, Dask Gateway and the like."""

    @property
    def scheduler_address(self) -> str: ...


Scheduler: TypeAlias = str | os.PathLike[str] | DaskClient | DaskCluster


def is_live(scheduler: Scheduler | None) -> bool:
    """Whether `scheduler` stands for a client or a cluster, and not for an address or a file."""
    return not isinstance(scheduler, str | os.PathLike | None)


class SecuredAddress(str):
    """All that is kept of a user's client or cluster. Its keys show in no log or message."""

    security: Any  # Dask's `Security`, or None for that of Dask's settings

    def __deepcopy__(self, memo: Any) -> Self:
        return self

    def __reduce__(self) -> tuple[type[str], tuple[str]]:
        return str, (str(self),)  # The keys stay in this process.


@dataclass(frozen=True)
class Placement(Settings):
    """Where a job runs. Results do not depend on it."""

    workers: int | None = option(
        None,
        "start this many local worker processes (default: sized to the job and the cores)",
        metavar="N",
        least=1,
    )
    scheduler: str | None = option(
        None,
        "join the Dask cluster at this address, or in this scheduler file; "
        "Python also takes a Client or a cluster",
        metavar="ADDRESS",
    )

    def __post_init__(self) -> None:
        if is_live(self.scheduler):
            from dharm.parallel.joining import address_of

            object.__setattr__(self, "scheduler", address_of(self.scheduler))
        super().__post_init__()
        if self.workers is not None and self.scheduler is not None:
            raise InputError("--workers starts a cluster and --scheduler joins one: give only one")


def usable_cores() -> int:
    """The cores that this process may use, under its affinity mask and its cgroup's quota."""
    from dask.system import cpu_count

    return cpu_count()


def threads_wanted(seconds: float, most: int | None = None) -> int:
    """The threads that are worth starting for `seconds` of CPU work that splits `most` ways."""
    count = int(seconds / SECONDS_PER_WORKER)
    return max(count if most is None else min(count, most), 1)


def local_processes(seconds: float, most: int | None = None) -> int:
    """`threads_wanted`, as far as there are cores.

    Zero means that one worker inside this process will finish sooner.
    """
    count = threads_wanted(seconds, most)
    if count > 1:  # Counting the cores imports Dask, which a small job does without.
        count = min(count, usable_cores())
    return count if count > 1 else 0
