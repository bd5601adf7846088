"""One input file as bytes or as lines: compression, encodings and line ends are handled here."""

import codecs
import contextlib
import io
import logging
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from pathlib import Path
from typing import IO, TYPE_CHECKING

from dharm.errors import DharmError, InputError
from dharm.readers.access import DamagedFile, is_storage_fault, is_url, open_bytes, reading
from dharm.readers.compression import check_growth, unpacked, without_compression
from dharm.readers.copies import Copy

if TYPE_CHECKING:
    from dharm.readers.tables import Header

log = logging.getLogger("dharm")

LONGEST_RECORD = 1 << 26  # characters
_GUESSED_BYTES = 1 << 20  # The encoding is that of so many bytes at the start.
_PLAIN_BYTES = 300  # of ASCII for each other line: they outvote a foreign name, and no sentence
_BLOCK_BYTES = 1 << 16  # Small blocks decode much faster.
_TRIED_BYTES = 1 << 19  # of a compressed file, to find a bomb before any work is done
_UNITS = {"json": "record", **dict.fromkeys(("xlsx", "parquet", "arrow", "frame"), "row")}
_CONTROLS = bytes([*range(9), *range(14, 26)])
_WESTERN = "Windows-1252"
_UNICODE = ("utf-8", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be")
_LEGACY = (
    *(f"cp{number}" for number in (866, 874, 932, 949, *range(1250, 1259))),
    *("iso8859-2", "iso8859-5", "koi8-r", "gb18030", "big5", "euc-jp"),
)


class Notes:
    """What one job tells of its files. Nothing comes twice, and only the first few of a kind."""

    MOST = 5

    def __init__(self, quiet: bool = False) -> None:
        self._quiet = quiet  # for notes that another process will take over
        self._given: dict[tuple[str, int], list[str]] = defaultdict(list)

    def add(self, kind: str, message: str, level: int = logging.WARNING) -> None:
        given = self._given[kind, level]
        if message not in given and len(given) <= self.MOST:
            given.append(message)
            if not self._quiet:
                log.log(level, message if len(given) <= self.MOST else f"more files have {kind}")

    def take_over(self, other: "Notes") -> None:
        for (kind, level), messages in other._given.items():
            for message in messages:
                self.add(kind, message, level)


@dataclass(frozen=True)
class InputFile:
    """A file, or a part of one that can be read by itself, and how it is to be read."""

    path: str  # as the user gave it, or a URL
    format: str = ""
    name: str = ""  # its path within its folder: the id of the document, where the file is one
    size: int = 0  # in bytes, when it was found
    folder: str = ""  # what a relative path starts from, in any process
    copy: Copy | None = None  # where the bytes are, if `path` cannot be opened again
    encoding: str | None = None
    sheet: str | None = None  # of a workbook
    ids_from: int | None = None  # the number of the first word, where words are numbered
    byte_range: range | None = None  # of a part of a text file
    header: "Header | None" = None  # of the table that such a part belongs to
    row_groups: range | None = None  # of a part of a Parquet file
    notes: Notes = field(default_factory=Notes, compare=False)

    def __str__(self) -> str:
        return self.path

    @property
    def location(self) -> str:
        if self.copy:
            return self.copy.path
        return self.path if is_url(self.path) else str(Path(self.folder, self.path))

    @property
    def last_name(self) -> str:
        return os.path.basename(self.path)  # noqa: PTH119  A folder may have very many files.

    @property
    def suffix(self) -> str:
        """In lower case, and without the suffix of a compression."""
        stem, dot, end = without_compression(self.last_name.lower()).rpartition(".")
        return dot + end if stem and end else ""

    @property
    def goes_on(self) -> bool:
        """Whether this is a range of bytes that more of the file follows."""
        return self.byte_range is not None and self.byte_range.stop < self.size

    def whole(self) -> "InputFile":
        return replace(self, byte_range=None, header=None, row_groups=None)

    def refusal(self, place: int, cause: object) -> InputError:
        """`place` is the number, from 1, of a line, or of a row or record where there are none."""
        return InputError(f"{self}, {_UNITS.get(self.format, 'line')} {place}: {cause}")

    def check_size(self, characters: int, place: int) -> None:
        if characters > LONGEST_RECORD:
            limit = f"a record is longer than the limit of {LONGEST_RECORD:,} characters"
            raise self.refusal(place, f"{limit}; split it, or check --format")

    def check_count(self, line: int, things: str, promised: int, found: int) -> None:
        if found != promised:
            raise InputError(
                f"{self}: line {line} promises {promised:,} {things}, but the file has {found:,}; "
                "it may be cut off, or its header is wrong"
            )

    def is_in_sight(self) -> bool:
        """Whether this process sees the file as it was when it was found."""
        with contextlib.suppress(DharmError), self.stored() as stream:
            return stream.seek(0, io.SEEK_END) == self.size
        return False

    @contextlib.contextmanager
    def stored(self) -> Iterator[IO[bytes]]:
        """The bytes as they are. Within the block, faults of the file become InputError."""
        with reading(self.path), open_bytes(self.location) as stream:
            yield stream

    @contextlib.contextmanager
    def opened_as(self, kind: str, way_out: str) -> Iterator[IO[bytes]]:
        """The decompressed bytes, for a library that reads a binary format and seeks in it."""
        with self.seekable().stored() as stream, self.parsed_as(kind, way_out):
            yield stream

    @contextlib.contextmanager
    def parsed_as(self, kind: str, way_out: str, place: str = "") -> Iterator[None]:
        """Libraries raise almost any error at damage. Within the block, it becomes InputError."""
        try:
            yield
        except Exception as error:
            if isinstance(error, DharmError | MemoryError) or is_storage_fault(error):
                raise
            cause = f"is cut off, damaged or not {kind} ({str(error.__cause__ or error)[:200]})"
            raise InputError(f"{self}{place} {cause}; {way_out}") from error

    def is_compressed(self) -> bool:
        with self.stored() as stream:
            return unpacked(stream) is not stream

    def seekable(self) -> "InputFile":
        """For formats that are not read from front to back: unpacked to a copy, if need be."""
        if not self.is_compressed():
            return self
        copy = Copy(self.path, self.blocks())
        return replace(self, copy=copy, size=copy.size)

    def blocks(self, first: int = 0, until: float = float("inf")) -> Iterator[bytes]:
        """The decompressed bytes, `first` of them at once, until so many stored ones are read."""
        with self.stored() as stored:
            if (part := self.byte_range) is not None:
                stored.seek(part.start)
                yield from (stored.read(min(1 << 18, part.stop - at)) for at in part[:: 1 << 18])
                return
            with unpacked(stored) as stream:
                size = 0
                while stored.tell() <= until and (block := stream.read(first or _BLOCK_BYTES)):
                    size, first = size + len(block), 0
                    check_growth(self.path, stored.tell(), size, "decompress it first")
                    yield block

    def check_start(self) -> None:
        """Refuse at once a file whose first bytes unpack past the limit."""
        with contextlib.suppress(DamagedFile):  # The reader will name the line.
            for _ in self.blocks(until=_TRIED_BYTES) if self.is_compressed() else ():
                pass

    def head(self, size: int = 4096) -> bytes:
        return next(self.blocks(size), b"")

    def is_binary(self) -> bool:
        head = self.head()
        controls = len(head) - len(head.translate(None, _CONTROLS))
        # Exports of fixed width leave a NUL in a text.
        if controls <= max(min(2, len(head) / 16), len(head) / 100):
            return head.startswith(b"%PDF-")
        return len("aa".encode(self.encoding or guess_encoding(head))) == 2  # unlike UTF-16

    def find_encoding(self, head: bytes | None = None) -> str:
        encoding = self.encoding or guess_encoding(head or self.head(_GUESSED_BYTES))
        if not self.encoding and encoding.lower() not in ("utf-8", "utf-16", "utf-32"):
            message = f"{self} is not UTF-8; reading it as {encoding} (--encoding overrides)"
            self.notes.add("a guessed encoding", message)
        return encoding

    def texts(self) -> Iterator[str]:
        """Decoded blocks, in which every line ends in \\n."""
        sound = 0
        try:
            for text in self._decoded():
                yield text
                sound += 1
        except (UnicodeError, DamagedFile) as error:
            # The lines are counted only now, which spares sound files the time.
            lines = sum(text.count("\n") for text in islice(self._decoded(), sound))
            if isinstance(error, UnicodeError):
                raise self._bad_byte(error, lines + 1) from error
            raise DamagedFile(f"{error}. It is sound up to line {lines:,}") from error

    def _decoded(self) -> Iterator[str]:
        blocks = self.blocks(0 if self.encoding else _GUESSED_BYTES)
        kind = codecs.getincrementaldecoder(self.find_encoding(first := next(blocks, b"")))
        decoder = io.IncrementalNewlineDecoder(kind(), translate=True)
        for block in chain([first], blocks, [b""]):
            # Joined files have byte-order marks in the middle too.
            yield decoder.decode(block, not block).replace("\ufeff", "")

    def line_blocks(self) -> Iterator[list[str]]:
        """The lines, without their ends, a block of them at a time."""
        line, started = 1, [""]
        for text in self.texts():
            first, *others = text.split("\n")
            started.append(first)
            self.check_size(sum(map(len, started)), line)
            if others:
                yield ["".join(started), *others[:-1]]
                line, started = line + len(others), others[-1:]
        if last := "".join(started).removesuffix("\x1a"):  # Old DOS programs end with Ctrl-Z.
            yield [last]

    def lines(self) -> Iterator[str]:
        return chain.from_iterable(self.line_blocks())

    def filled_lines(self) -> Iterator[tuple[int, str]]:
        """Those that are not blank, with their numbers."""
        return ((n, line) for n, line in enumerate(self.lines(), 1) if line and not line.isspace())

    def lines_before(self) -> int:
        """In a range of bytes, lines are numbered from its start. This many come before it."""
        before = replace(self, byte_range=range(self.byte_range.start if self.byte_range else 0))
        return sum(text.count("\n") for text in before.texts()) if self.byte_range else 0

    def _bad_byte(self, error: UnicodeError, line: int) -> InputError:
        cause, encoding = str(error), self.find_encoding()
        if isinstance(error, UnicodeDecodeError):
            before = error.object[: error.start].decode(encoding, "replace")
            line += len(re.findall("\r\n?|\n", before))
            cause = f"byte 0x{error.object[error.start]:02x} is not valid {encoding.upper()}"
        advice = "mend the line, or name the encoding of the whole file with --encoding"
        return InputError(f"{self}, line {line}: {cause}; {advice}")


def guess_encoding(head: bytes) -> str:
    """chardet's choice. Alone, it would take UTF-8 with one bad byte for another encoding."""
    is_utf8 = _is_mostly_utf8(head)
    may_be_wide = b"\0" in head or b"\x1b$" in head  # UTF-16 and ISO-2022 can pass for UTF-8.
    if is_utf8 and not may_be_wide:
        return "utf-8"
    import chardet

    if not may_be_wide:  # Many lines of English would outvote a few in another language.
        lines = head.splitlines()
        telling = [one for one in lines if not one.isascii()]
        plain = b" ".join(one for one in lines if one.isascii())[: _PLAIN_BYTES * len(telling)]
        head = b"\n".join([plain, *telling])
    choice = (*_UNICODE, "iso-2022-jp", *(() if is_utf8 else _LEGACY))
    found = chardet.detect_all(head, True, max_bytes=len(head), include_encodings=choice)
    scores = {one["encoding"] or "utf-8": one["confidence"] for one in found}
    best = next(iter(scores))
    # A few accents suit many encodings about equally well, or equally badly.
    is_clear = scores[best] > max(0.03, 1.25 * scores.get(_WESTERN, 0))
    return best if is_clear else "utf-8" if is_utf8 else _WESTERN


def _is_mostly_utf8(head: bytes) -> bool:
    if head.isascii() or head.startswith(codecs.BOM_UTF8):
        return True
    # Bytes that Windows-1252 lacks, and ÿ, are far more often damage than text.
    rest = head.translate(None, bytes(range(128)) + b"\x81\x8d\x8f\x90\x9d\xff")
    is_whole_file = len(head) < _GUESSED_BYTES  # Otherwise its last character may go on.
    text = codecs.getincrementaldecoder("utf-8")("surrogateescape").decode(head, is_whole_file)
    valid = text.encode(errors="ignore").decode()
    return not rest or len(text) - len(valid) <= len(valid) - len(valid.encode("ascii", "ignore"))
