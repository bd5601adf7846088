"""Run an iterator on one worker, and hand its items to other workers' tasks.

A compressed file can only be read from its start. One worker reads it, and Dask moves each piece
straight to the worker that counts it. If the reader is lost, another starts over and skips ahead.
"""

import itertools
import threading
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from distributed import Future

from dharm.errors import DharmError
from dharm.parallel.links import Opaque
from dharm.parallel.mapping import Pending, Remote, TaskMap

if TYPE_CHECKING:
    from dharm.parallel.cluster import Cluster


class _Reader:
    def __init__(self, make: Callable[[], Iterator[Any]], report: Callable[[], Any]) -> None:
        self._make, self._report = make, report
        self._items: Iterator[Any] | None = None
        self._position = 0
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return _Reader, (self._make, self._report)

    def take(self, number: int) -> tuple[list[Any], Any]:
        """The item, or none after the last; and the report so far."""
        with self._lock:
            if self._items is None or number < self._position:
                self._items, self._position = self._make(), 0
            skipped, self._position = number - self._position, number + 1
            try:
                return list(itertools.islice(self._items, skipped, skipped + 1)), self._report()
            except BaseException:
                self._items = None
                raise


def _take(reader: Opaque, number: int) -> Opaque | DharmError:
    try:
        return Opaque(reader.content.take(number))
    except DharmError as error:
        return error


def _item(taken: Opaque | DharmError) -> Opaque:
    if isinstance(taken, DharmError):  # A second reading, after a loss, failed.
        raise taken
    return Opaque(taken.content[0][0])


def _glance(taken: Opaque | DharmError) -> Any:
    return taken if isinstance(taken, DharmError) else (bool(taken.content[0]), taken.content[1])


class Relay(TaskMap):
    def __init__(
        self, cluster: "Cluster", make: Callable[[], Iterator[Any]], report: Callable[[], Any]
    ) -> None:
        self._taken: Future
        super().__init__(cluster, _Reader(make, report))

    def items(self, hear: Callable[[Any], None]) -> Iterator[Remote]:
        for number in itertools.count():
            self._add(number)
            exists, report = self._oldest()
            hear(report)
            if not exists:
                return
            yield self._remote(number, self._taken, self._home)

    def _add(self, item: Any) -> None:
        self._taken = self._submit(self._home, _take, self._shared, item)
        self._pending.append(
            Pending(item, self._home, self._submit(self._home, _glance, self._taken))
        )

    def _remote(self, number: int, taken: Future, home: str) -> Remote:
        def locate(workers: list[str]) -> Future:
            nonlocal taken, home
            if home not in workers:
                if self._home not in workers:
                    self._place(workers)
                taken, home = self._submit(self._home, _take, self._shared, number), self._home
            return self._submit(home, _item, taken)

        return Remote(locate)
