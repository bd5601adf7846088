"""One input file as bytes or as lines: compression, encodings and line ends are handled here."""

import bz2
import codecs
import contextlib
import gzip
import io
import logging
import lzma
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

from dharm.errors import InputError

log = logging.getLogger("dharm")

LONGEST_RECORD = 1 << 26  # characters
COMPRESSED_SUFFIXES = (".gz", ".bz2", ".xz")
_BLOCK_BYTES = 1 << 20
_DECOMPRESSORS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"\xfd7zXZ\x00": lzma.open} | {
    b"BZh%d1AY&SY" % level: bz2.open for level in range(1, 10)
}
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
_DAMAGE = (EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, OSError)


class Notes:
    """The warnings of one job. None comes twice, and only the first few of a kind are shown."""

    MOST = 5

    def __init__(self) -> None:
        self._given: dict[str, set[str]] = defaultdict(set)

    def warn(self, kind: str, message: str) -> None:
        given = self._given[kind]
        if message not in given and len(given) <= self.MOST:
            given.add(message)
            log.warning("%s", message if len(given) <= self.MOST else f"more files have {kind}")


@dataclass(frozen=True)
class InputFile:
    path: Path
    format: str = ""
    name: str = ""  # the id of the document, where the file is one
    encoding: str | None = None
    notes: Notes = field(default_factory=Notes, compare=False)

    def __str__(self) -> str:
        return str(self.path)

    @property
    def suffix(self) -> str:
        """In lower case, and without the suffix of a compression."""
        path = Path(self.path.name.lower())
        return (path.with_suffix("") if path.suffix in COMPRESSED_SUFFIXES else path).suffix

    @contextlib.contextmanager
    def open(self) -> Iterator[io.BufferedReader]:
        """The decompressed bytes. Faults of the file become InputError within the block."""
        try:
            with self.path.open("rb") as raw:
                start = raw.peek(10)
                openers = [f for magic, f in _DECOMPRESSORS.items() if start.startswith(magic)]
                with openers[0](raw) if openers else raw as stream:
                    yield stream
        except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
            raise InputError(f"{self}: {error.strerror}; check the path") from error
        except _DAMAGE as error:
            raise InputError(
                f"{self} is cut off or damaged ({error}); copy or download it again"
            ) from error

    def head(self, size: int = 4096) -> bytes:
        with self.open() as stream:
            return stream.read(size)

    def is_binary(self) -> bool:
        head = self.head()
        if _wide_encoding(head) or (self.encoding and len("aa".encode(self.encoding)) > 2):
            return False
        controls = len(head) - len(head.translate(None, bytes([*range(9), *range(14, 26)])))
        return head.startswith(b"%PDF-") or controls > len(head) / 100

    def lines(self) -> Iterator[str]:
        """Every line, without its end."""
        return chain.from_iterable(self.line_blocks())

    def line_blocks(self) -> Iterator[list[str]]:
        """The same lines, about a megabyte of them at a time."""
        line, started = 1, [""]
        for text in self._texts():
            first, *others = text.split("\n")
            started.append(first)
            check_size(sum(map(len, started)), self, line)
            if others:
                yield ["".join(started), *others[:-1]]
                line, started = line + len(others), others[-1:]
        # Old DOS programs end a file with Ctrl-Z.
        if last := "".join(started).removesuffix("\x1a"):
            yield [last]

    def _texts(self) -> Iterator[str]:
        """Decoded blocks, in which every line ends in \\n."""
        with self.open() as stream:
            block, line = stream.read(_BLOCK_BYTES), 1
            encoding = self.encoding or self._guess_encoding(block)
            decoder = codecs.getincrementaldecoder(encoding)()
            line_ends = io.IncrementalNewlineDecoder(None, translate=True)
            while True:
                try:
                    text = line_ends.decode(decoder.decode(block, not block), not block)
                except UnicodeError as error:
                    raise self._bad_byte(error, encoding, line) from error
                # Joined files have byte-order marks in the middle too.
                yield text.replace("\ufeff", "")
                if not block:
                    return
                line += text.count("\n")
                block = self._read_on(stream, line)

    def _read_on(self, stream: io.BufferedReader, line: int) -> bytes:
        try:
            return stream.read(_BLOCK_BYTES)
        except _DAMAGE as error:
            raise EOFError(f"after line {line - 1:,}: {error}") from error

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


def check_size(characters: int, file: InputFile, line: int) -> None:
    if characters > LONGEST_RECORD:
        raise InputError(
            f"{file}, line {line}: a record is longer than the limit of {LONGEST_RECORD:,} "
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
    text = codecs.getincrementaldecoder("utf-8")("surrogateescape").decode(head)
    valid = text.encode("utf-8", "ignore").decode()
    faults, accents = len(text) - len(valid), len(valid) - len(valid.encode("ascii", "ignore"))
    # The first five are no characters in Windows-1252; ÿ is far more often damage than text.
    unlikely = any(byte in head for byte in b"\x81\x8d\x8f\x90\x9d\xff")
    return 20 * accents < faults <= 8 + len(head) / 4 and not unlikely
