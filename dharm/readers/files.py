"""One input file as bytes or as lines: compression, encodings and line ends are handled here."""

import codecs
import contextlib
import io
import logging
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dharm.errors import DharmError, InputError
from dharm.readers.access import is_url, open_bytes, read_on, reading
from dharm.readers.compression import check_growth, decompressor, without_compression
from dharm.readers.copies import Copy

log = logging.getLogger("dharm")

LONGEST_RECORD = 1 << 26  # characters
_BLOCK_BYTES = 1 << 20
_SMALL_BLOCK_BYTES = 1 << 16
_TRIED_BYTES = 1 << 18  # of a compressed file, to find a bomb before any work is done
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}


class Unfinished(Exception):
    """A section ends within a record, and must be read together with the next."""


class Notes:
    """The warnings of one job. None comes twice, and only the first few of a kind are shown."""

    MOST = 5

    def __init__(self, quiet: bool = False) -> None:
        self._quiet = quiet  # on a worker, which leaves the telling to the client
        self._given: dict[str, set[str]] = defaultdict(set)
        self._told: dict[str, set[str]] = defaultdict(set)

    def warn(self, kind: str, message: str) -> None:
        given = self._given[kind]
        if message not in given and len(given) <= self.MOST:
            given.add(message)
            if not self._quiet:
                log.warning("%s", message if len(given) <= self.MOST else f"more files have {kind}")

    def tell(self, kind: str, message: str) -> None:
        """The same for a decision that is no cause for worry. Only the client makes those."""
        told = self._told[kind]
        if message not in told and len(told) < self.MOST:
            told.add(message)
            log.info("%s", message)

    def take_over(self, other: "Notes") -> None:
        for kind, messages in other._given.items():
            for message in sorted(messages):
                self.warn(kind, message)


class Section(NamedTuple):
    """Whole lines of an uncompressed file, or row groups of a Parquet file."""

    start: int  # in bytes or in row groups
    stop: int
    first_line: int
    layout: Any  # what a table's header has told


@dataclass(frozen=True)
class InputFile:
    path: str  # as the user gave it, or a URL
    format: str = ""
    name: str = ""  # the id of the document, where the file is one
    encoding: str | None = None
    size: int = 0  # in bytes, when it was found
    folder: str = ""  # what a relative path starts from, in any process
    section: Section | None = None  # all that is read, if given
    notes: Notes = field(default_factory=Notes, compare=False)
    copy: Copy | None = None  # where the bytes are, if `path` names a stream or a web address
    sheet: str | None = None  # of a workbook
    ids_from: int | None = None  # the number of the first word, where words are numbered

    def __str__(self) -> str:
        return self.path

    @property
    def location(self) -> str:
        if self.copy:
            return self.copy.path
        return self.path if is_url(self.path) else str(Path(self.folder, self.path))

    @property
    def suffix(self) -> str:
        """In lower case, and without the suffix of a compression."""
        return Path(without_compression(self.path.lower())).suffix

    @property
    def first_line(self) -> int:
        return self.section.first_line if self.section else 1

    @property
    def goes_on(self) -> bool:
        """Whether this is a section that another follows."""
        return self.section is not None and self.section.stop < self.size

    def from_line(self, line: int) -> "InputFile":
        return replace(self, section=self.section and self.section._replace(first_line=line))

    def counting_from(self, first: int) -> "InputFile":
        return replace(self, ids_from=first)

    def is_in_sight(self) -> bool:
        """Whether this process sees the file that the client found."""
        with contextlib.suppress(DharmError), self._raw() as raw:
            return bool(raw.seek(0, io.SEEK_END) == self.size)
        return False

    def note_unseen(self) -> None:
        message = f"the workers do not see {self}, so it is read here and sent to them"
        self.notes.warn("no path that the workers see", message)

    def changed(self) -> InputError:
        return InputError(
            f"{self} changed while it was read, or the workers do not all see the same file; "
            "run again when it is complete, from a shared folder or a URL"
        )

    @contextlib.contextmanager
    def _raw(self) -> Iterator[Any]:
        with reading(self.path), open_bytes(self.location) as raw:
            yield raw

    @contextlib.contextmanager
    def open(self) -> Iterator[io.BufferedReader]:
        """The decompressed bytes. Faults of the file become InputError within the block."""
        with self._raw() as raw, self._unpacked(raw) as stream:
            yield stream

    def _unpacked(self, raw: Any) -> contextlib.AbstractContextManager[Any]:
        decompress = None if self.section else decompressor(raw.read(10))
        raw.seek(0)
        return decompress(raw) if decompress else contextlib.nullcontext(raw)

    def check_start(self) -> None:
        """Refuse at once a file whose first bytes unpack past the limit."""
        with self._raw() as raw, self._unpacked(raw) as stream:
            blocks = self._blocks(raw, stream)
            # Damage is left to the reader, which knows the line.
            with contextlib.suppress(EOFError):
                while stream is not raw and raw.tell() <= _TRIED_BYTES and read_on(blocks, 1):
                    pass

    def is_compressed(self) -> bool:
        return decompressor(self.bytes_at(0, 10)) is not None

    def bytes_at(self, start: int, size: int) -> bytes:
        with self._raw() as raw:
            raw.seek(start)
            return bytes(raw.read(size))

    def head(self, size: int = 4096) -> bytes:
        with self.open() as stream:
            return stream.read(size)

    def is_binary(self) -> bool:
        head = self.head()
        if _wide_encoding(head) or (self.encoding and len("aa".encode(self.encoding)) > 2):
            return False
        controls = len(head) - len(head.translate(None, bytes([*range(9), *range(14, 26)])))
        strays = min(2, len(head) / 16)  # Exports of fixed width leave a NUL in a text.
        return head.startswith(b"%PDF-") or controls > max(strays, len(head) / 100)

    def lines(self) -> Iterator[str]:
        """Every line, without its end."""
        return chain.from_iterable(self.line_blocks())

    def line_blocks(self) -> Iterator[list[str]]:
        """The same lines, a block of them at a time."""
        line, started = self.first_line, [""]
        for text in self.texts():
            first, *others = text.split("\n")
            started.append(first)
            check_size(sum(map(len, started)), self, line)
            if others:
                yield ["".join(started), *others[:-1]]
                line, started = line + len(others), others[-1:]
        # Old DOS programs end a file with Ctrl-Z.
        if last := "".join(started).removesuffix("\x1a"):
            yield [last]

    def count_lines(self) -> int:
        return sum(text.count("\n") for text in self.texts())

    def find_encoding(self) -> str:
        return self.encoding or self._guess_encoding(self.head(_BLOCK_BYTES))

    def texts(self) -> Iterator[str]:
        """Decoded blocks, in which every line ends in \\n."""
        line = self.first_line
        with self._raw() as raw, self._unpacked(raw) as stream:
            blocks = self._blocks(raw, stream)
            block = next(blocks, b"")
            encoding = self.encoding or self._guess_encoding(block)
            decoder = codecs.getincrementaldecoder(encoding)()
            line_ends = io.IncrementalNewlineDecoder(None, translate=True)
            while True:
                try:
                    text = decoder.decode(block, not block)
                except UnicodeError as error:
                    raise self._bad_byte(error, encoding, line) from error
                is_plain = "\r" not in text and not line_ends.getstate()[1]  # No CR is held back.
                text = text if is_plain else line_ends.decode(text, not block)
                # Joined files have byte-order marks in the middle too.
                yield text.replace("\ufeff", "") if "\ufeff" in text else text
                if not block:
                    return
                line += _line_ends(block) if is_plain and encoding == "utf-8" else text.count("\n")
                block = read_on(blocks, line)

    def _blocks(self, raw: Any, stream: io.BufferedReader) -> Iterator[bytes]:
        if self.section is None:
            size = _BLOCK_BYTES  # The first shows the encoding. Small ones decode much faster.
            while block := stream.read(size):
                size = _SMALL_BLOCK_BYTES
                check_growth(self.path, raw.tell(), stream.tell(), "decompress it first")
                yield block
            return
        stream.seek(self.section.start)
        for place in range(self.section.start, self.section.stop, _BLOCK_BYTES):
            yield stream.read(min(_BLOCK_BYTES, self.section.stop - place))

    def _guess_encoding(self, head: bytes) -> str:
        marked = [name for mark, name in _BYTE_ORDER_MARKS.items() if head.startswith(mark)]
        if marked:
            return marked[0]
        encoding = _wide_encoding(head) or ("cp1252" if _looks_western(head) else "utf-8")
        if encoding != "utf-8":
            name = "Windows-1252" if encoding == "cp1252" else encoding.upper()
            message = f"{self} is not UTF-8; reading it as {name} (--encoding overrides)"
            self.notes.warn("a guessed encoding", message)
        return encoding

    def _bad_byte(self, error: UnicodeError, encoding: str, line: int) -> InputError:
        cause = str(error)
        if isinstance(error, UnicodeDecodeError):
            before = error.object[: error.start].decode(encoding, "replace")
            line += before.replace("\r\n", "\n").replace("\r", "\n").count("\n")
            cause = f"byte 0x{error.object[error.start]:02x} is not valid {encoding.upper()}"
        return InputError(
            f"{self}, line {line}: {cause}; mend the line, or name the file's encoding with "
            "--encoding (cp1252 and latin-1 are common)"
        )


def _line_ends(block: bytes) -> int:
    """Many times faster than `count`."""
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))


def check_size(characters: int, file: InputFile, line: int, unit: str = "line") -> None:
    if characters > LONGEST_RECORD:
        raise InputError(
            f"{file}, {unit} {line}: a record is longer than the limit of {LONGEST_RECORD:,} "
            "characters; split it, or check --format"
        )


def _wide_encoding(head: bytes) -> str | None:
    """UTF-16 or UTF-32, known by its mark or by a zero in every other byte."""
    for mark, name in _BYTE_ORDER_MARKS.items():
        if head.startswith(mark) and name != "utf-8":
            return name
    even, odd = head[:4096:2].count(0), head[1:4096:2].count(0)
    if max(even, odd) > len(head[:4096]) / 4 and min(even, odd) <= max(even, odd) / 50:
        return "utf-16-le" if odd > even else "utf-16-be"
    return None


def _looks_western(head: bytes) -> bool:
    """Whether bytes that are not UTF-8 are Windows-1252, rather than UTF-8 with a fault."""
    if head.isascii():
        return False
    is_whole_file = len(head) < _BLOCK_BYTES  # Otherwise its last character may go on.
    text = codecs.getincrementaldecoder("utf-8")("surrogateescape").decode(head, is_whole_file)
    valid = text.encode("utf-8", "ignore").decode()
    faults, accents = len(text) - len(valid), len(valid) - len(valid.encode("ascii", "ignore"))
    # The first five are no characters in Windows-1252; ÿ is far more often damage than text.
    unlikely = any(byte in head for byte in b"\x81\x8d\x8f\x90\x9d\xff")
    return 4 * accents < faults <= 8 + len(head) / 4 and not unlikely
