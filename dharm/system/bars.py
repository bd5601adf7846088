"""Show how far long work has come: a bar in a terminal or a notebook, and lines on the logger."""

import contextlib
import functools
import logging
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Self, TextIO, TypeVar

log = logging.getLogger("dharm")
Item = TypeVar("Item")

DELAY_SECONDS = 1.0  # Shorter work gets no bar, which would only flicker.
REDRAW_SECONDS = 0.2
LINE_SECONDS = 10.0
TICK_SECONDS = 0.5

# How much work there is. A function gives an estimate, or None, and is asked only if work is long.
Total = int | Callable[[], int | None]

# The bar takes the room that the text leaves, so the time left shows in a narrow terminal too.
_WITH_TOTAL = "{desc} {percentage:3.0f}%|{bar}| {n:,} UNIT, {rate_noinv_fmt}, {remaining} left"
_WITHOUT_TOTAL = "{desc}: {n:,} UNIT, {rate_noinv_fmt}"


class Bar:
    """One stage of work, as a context manager. Its bar is wiped when it ends.

    `done` counts what an earlier run did. The logger also gets a line now and then, which `line`
    may supply. Its record has `repeats_a_bar`, by which a handler on the same screen can drop it.
    """

    def __init__(
        self,
        doing: str,
        total: Total,
        unit: str = "documents",
        done: int = 0,
        line: Callable[[], str] | None = None,
    ) -> None:
        self._line = line or self._usual_line
        self._doing, self._asked, self._unit = doing, total, unit
        self._first = self.done = done
        self._started = self._logged = time.monotonic()
        self._tqdm: Any = None
        self._is_wiped = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._tqdm is not None:
            log.removeFilter(self._make_room)
            self._tqdm.close()
            _clock.bars.discard(self)

    def advance(self, count: int = 1) -> None:
        self.done += count
        if _is_quiet() or self.seconds < DELAY_SECONDS or self.done == self._first:
            return
        if time.monotonic() >= self._logged + LINE_SECONDS:
            self._logged = time.monotonic()
            log.info(self._line(), extra={"repeats_a_bar": bool(screen())})
        if screen():
            self._draw()

    @property
    def seconds(self) -> float:
        return max(time.monotonic() - self._started, 1e-9)

    @property
    def rate(self) -> float:
        return (self.done - self._first) / self.seconds

    def _usual_line(self) -> str:
        rate = f"{self.rate:,.0f}" if self.rate >= 10 else f"{self.rate:.2g}"
        line = f"{self._doing}: {self.done:,} {self._unit}, {rate} a second"
        left = (self._total or 0) - self.done
        return f"{line}, {duration(left / self.rate)} left" if left > 0 else line

    @functools.cached_property
    def _total(self) -> int | None:
        return self._asked() if callable(self._asked) else self._asked

    def _draw(self) -> None:
        if self._tqdm is None:
            _clock.bars.add(self)
            _clock.wipe()
            self._tqdm = self._open()
            log.addFilter(self._make_room)
        self._tqdm.update(min(self.done, self._total or self.done) - self._tqdm.n)
        if self._is_wiped:
            self._is_wiped = False
            self._tqdm.refresh()

    def _open(self) -> Any:
        from tqdm import tqdm  # Text, since a widget needs an extension in the notebook's server.

        bar = tqdm(
            desc=self._doing,
            file=screen(),
            total=self._total,
            initial=self._first,
            unit="",
            unit_scale=True,
            bar_format=(_WITH_TOTAL if self._total else _WITHOUT_TOTAL).replace("UNIT", self._unit),
            smoothing=0,  # Workers finish in bursts.
            mininterval=REDRAW_SECONDS,
            miniters=0,
            delay=DELAY_SECONDS,
            leave=False,
        )
        bar.start_t = bar.last_print_t = time.time() - self.seconds
        return bar

    def _make_room(self, record: logging.LogRecord) -> bool:
        """Wipe the bar before any handler writes a message. The next advance draws it again."""
        self._tqdm.clear()
        self._is_wiped = True
        return True


class _Clock:
    """The time so far, on the line that bars use. It gives way to them, and to messages."""

    def __init__(self) -> None:
        self.bars: set[Bar] = set()  # Those that are on the screen.
        self.in_use = threading.Lock()
        self._writing = threading.Lock()
        self._drawn: tuple[TextIO, int] | None = None  # Where, and how many characters.
        self._hidden = 0.0  # When it last gave way.

    def run(self, stream: TextIO, ended: threading.Event) -> None:
        started = self._hidden = time.monotonic()
        while not ended.wait(TICK_SECONDS):
            with self._writing:
                if self.bars:
                    self._hidden = time.monotonic()
                elif time.monotonic() >= self._hidden + DELAY_SECONDS:
                    minutes, seconds = divmod(int(time.monotonic() - started), 60)
                    text = f"working, {minutes:02}:{seconds:02} so far"
                    print(f"\r{text}", end="", file=stream, flush=True)
                    self._drawn = stream, len(text)

    def wipe(self, record: logging.LogRecord | None = None) -> bool:
        with self._writing:
            if self._drawn:
                stream, width = self._drawn
                print(f"\r{'':{width}}\r", end="", file=stream, flush=True)
            self._drawn, self._hidden = None, time.monotonic()
        return True


_clock = _Clock()


@contextlib.contextmanager
def clock() -> Iterator[None]:
    """Show on a screen that work goes on, wherever it has nothing to count for a bar."""
    if _is_quiet() or not (stream := screen()) or not _clock.in_use.acquire(blocking=False):
        yield
        return
    ended = threading.Event()
    ticking = threading.Thread(target=_clock.run, args=(stream, ended), daemon=True)
    with contextlib.ExitStack() as stack:
        stack.callback(_clock.in_use.release)
        log.addFilter(_clock.wipe)
        stack.callback(log.removeFilter, _clock.wipe)
        stack.callback(_clock.wipe)
        ticking.start()
        stack.callback(ticking.join)
        stack.callback(ended.set)
        yield


def _is_quiet() -> bool:
    # A logger that was never given a level stands at WARNING too, but has not asked for quiet.
    return log.level > logging.INFO or not log.isEnabledFor(logging.WARNING)


def screen() -> TextIO | None:
    """Where a line can be redrawn for someone who watches: a terminal, or a notebook's cell."""
    if type(sys.stdout).__module__.startswith("ipykernel"):
        return sys.stdout  # A cell shows standard error in red, even once it is wiped.
    return sys.stderr if sys.stderr is not None and sys.stderr.isatty() else None


def tracked(
    items: Iterable[Item],
    doing: str,
    total: Total,
    size: Callable[[Item], int] = lambda item: 1,
    unit: str = "documents",
) -> Iterator[Item]:
    """The same items. Each counts for its `size` once the caller has dealt with it."""
    with Bar(doing, total, unit) as bar:
        for item in items:
            yield item
            bar.advance(size(item))


def tracked_by(items: Iterable[Item], doing: str, documents: Iterable[int]) -> Iterator[Item]:
    """The same items, which are known beforehand to stand for so many `documents` each."""
    sizes = iter(listed := list(documents))
    return tracked(items, doing, sum(listed), lambda item: next(sizes))


def duration(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.1f} s"
    minutes = round(seconds / 60)
    return f"{minutes} min" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"
