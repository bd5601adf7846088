"""The options that say where a job runs, and how many workers a local job deserves."""

from dataclasses import dataclass

from dharm.errors import InputError
from dharm.options import Settings, option

# A worker process takes about two seconds to start, so it must be given more work than that.
SECONDS_PER_WORKER = 4.0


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
        None, "join the Dask cluster at this address, or in this scheduler file", metavar="ADDRESS"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.workers is not None and self.scheduler is not None:
            raise InputError("--workers starts a cluster and --scheduler joins one: give only one")


def usable_cores() -> int:
    """The cores that this process may use, under its affinity mask and its cgroup's quota."""
    from dask.system import cpu_count

    return cpu_count()


def local_processes(seconds: float, most: int | None = None) -> int:
    """Worker processes for `seconds` of CPU work that splits `most` ways.

    Zero means that one worker inside this process will finish sooner.
    """
    count = int(seconds / SECONDS_PER_WORKER)
    count = count if most is None else min(count, most)
    if count > 1:  # Counting the cores imports Dask, which a small job does without.
        count = min(count, usable_cores())
    return count if count > 1 else 0
