"""Walk through JSON of any size, holding one value at a time. Python's parser reads each value.

The streaming parsers turn an id of 1e5 into another text, and refuse some of what Python writes:
ijson NaN, and json-stream half of a surrogate pair. json-stream also takes [1 2] for a list.
"""

import json
import re
from collections.abc import Iterator
from itertools import islice, takewhile
from typing import Any

from dharm.errors import InputError
from dharm.readers import files

# Numbers stay as they were written, so an id of 1e5 is not 100000.0. NaN is a missing value.
DECODER = json.JSONDecoder(
    parse_int=str, parse_float=str, parse_constant=lambda _: None, strict=False
)
TOO_DEEP = "the JSON is nested too deeply; flatten it"
_NOT_SPACE = re.compile(r"\S|\Z")
_MARGIN = 12  # So near the end of what has been read, a number or an escape may be incomplete.


class JsonStream:
    def __init__(self, file: files.InputFile, *path: str) -> None:
        """It stands at the start of the file, or before the value that these keys lead to."""
        self._file, self._blocks = file, file.texts()
        self._text, self._at = "", 0
        self._line, self._column = 1, 0  # of the start of `_text`
        self.size = 0  # of the last value that was taken, in characters
        for key in path:
            for _ in takewhile(key.__ne__, self.entries()):
                self.form()

    def peek(self) -> str:
        """The next character that is no space, or "" at the end."""
        while True:
            self._at = next(_NOT_SPACE.finditer(self._text, self._at)).start()
            if self._at < len(self._text) or not self._read_more():
                return self._text[self._at : self._at + 1]

    def take(self) -> Any:
        """The next value."""
        self.peek()
        while True:
            try:
                value, end = DECODER.raw_decode(self._text, self._at)
            except RecursionError:
                raise self.fault(TOO_DEEP) from None
            except json.JSONDecodeError as error:
                cut = error.pos + _MARGIN > len(self._text) or error.msg.startswith("Unterminated")
                if not (cut and self._read_more()):
                    self._at = error.pos
                    raise self._invalid(error.msg.removesuffix(" at")) from None
                continue
            if end + _MARGIN <= len(self._text) or not self._read_more():
                self.size, self._at = end - self._at, end
                return value

    def entries(self) -> Iterator[str]:
        """Enter a list or an object. Stops before each value, and gives its key or position."""
        closing, number = "]" if self._pass("[{") == "[" else "}", 0
        is_over = self.peek() == closing and bool(self._pass(closing))
        while not is_over:
            yield str(number) if closing == "]" else self._key()
            is_over, number = self._pass("," + closing) == closing, number + 1

    def items(self) -> Iterator[tuple[str, Any]]:
        """Of the list or the object that comes next."""
        return ((key, self.take()) for key in self.entries())

    def form(self, depth: int = 2) -> Any:
        """Pass a value of any length. Gives its first entries, with None for all that they hold."""
        if (opening := self.peek()) not in ("[", "{") or not depth:
            return _emptied(self.take())
        entries, is_list = self.entries(), opening == "["
        kept = islice(entries, 1 if is_list else 100)
        first = {key: self.form(0 if is_list else depth - 1) for key in kept}
        for _ in entries:
            self.take()
        return list(first.values()) if is_list else first

    def fault(self, cause: str) -> InputError:
        line, column = self._place()
        return InputError(f"{self._file}, line {line}, column {column + 1}: {cause}")

    def _key(self) -> str:
        if self.peek() != '"':
            raise self._invalid("Expecting a name in double quotes")
        key: str = self.take()
        self._pass(":")
        return key

    def _pass(self, allowed: str) -> str:
        if not (sign := self.peek()) or sign not in allowed:
            raise self._invalid("Expecting " + " or ".join(map(repr, allowed)))
        self._at += 1
        return sign

    def _invalid(self, cause: str) -> InputError:
        return self.fault(f"this is not valid JSON ({cause}); mend it, unless the file is cut off")

    def _place(self) -> tuple[int, int]:
        last_break = self._text.rfind("\n", 0, self._at)
        column = self._column + self._at if last_break < 0 else self._at - last_break - 1
        return self._line + self._text.count("\n", 0, self._at), column

    def _read_more(self) -> bool:
        """Double what is left to parse, so that a long value is tried only a few times."""
        left, blocks, added = len(self._text) - self._at, [], 0
        if left > files.LONGEST_RECORD + _MARGIN:
            raise self.fault(f"a record is longer than the limit of {files.LONGEST_RECORD:,}")
        for block in self._blocks:
            blocks.append(block)
            if (added := added + len(block)) > min(left, files.LONGEST_RECORD - left + _MARGIN):
                break
        if added:
            self._line, self._column = self._place()
            self._text, self._at = "".join([self._text[self._at :], *blocks]), 0
        return added > 0


def _emptied(value: Any, depth: int = 4) -> Any:
    if isinstance(value, dict):
        entries = islice(value.items(), 1000 if depth else 0)
        return {key: _emptied(inner, depth - 1) for key, inner in entries}
    return (
        [_emptied(one, depth - 1) for one in value[: bool(depth)]] if type(value) is list else None
    )
