"""Walk through JSON of any size, holding one value at a time. Python's parser reads each value."""

import json
import re
from collections.abc import Iterator
from typing import Any

from dharm.errors import InputError
from dharm.readers.files import LONGEST_RECORD, InputFile, check_size
from dharm.readers.jsonl import DECODER

_SPACE = re.compile(r"\s*")
_STRING = r'\s*+"(?:[^"\\]++|\\.)*+"\s*+'
_SCALAR = rf"(?:{_STRING}|\s*+[-+.\w]++\s*+)"
# From one value of a list or an object to a later one, over those that have nothing inside.
_SCALARS = {"[": re.compile(rf"(?:{_SCALAR},)*+"), "{": re.compile(rf"(?:{_SCALAR},{_STRING}:)*+")}
_MARGIN = 12  # So near the end of what has been read, a number or an escape may be incomplete.


class Scanner:
    def __init__(self, file: InputFile) -> None:
        self._file, self._blocks = file, file.texts()
        self._text, self._at = "", 0
        self._line, self._column = 1, 0  # of the start of `_text`

    def peek(self) -> str:
        """The next character that is no space, or "" at the end."""
        while True:
            self._advance(_SPACE)
            if self._at < len(self._text) or not self._read_more():
                return self._text[self._at : self._at + 1]

    def take(self) -> tuple[Any, str]:
        """The next value, and its text."""
        self.peek()
        while True:
            try:
                value, end = DECODER.raw_decode(self._text, self._at)
            except RecursionError:
                raise self.fault("the JSON is nested too deeply; flatten it") from None
            except json.JSONDecodeError as error:
                cut = error.pos + _MARGIN > len(self._text) or error.msg.startswith("Unterminated")
                if not (cut and self._read_more()):
                    self._at = error.pos
                    raise self._invalid(error.msg.removesuffix(" at")) from None
                continue
            if end + _MARGIN <= len(self._text) or not self._read_more():
                text, self._at = self._text[self._at : end], end
                return value, text

    def entries(self) -> Iterator[str | None]:
        """Enter a list or an object. Stops before each of its values, and gives the key if any."""
        closing = "]" if self._pass("[{") == "[" else "}"
        if self.peek() == closing:
            self._pass(closing)
            return
        while True:
            yield None if closing == "]" else self._key()
            if self._pass("," + closing) == closing:
                return

    def skip(self) -> Any:
        """Pass a value, which may be a long list or object. Gives it with its first entry only."""
        if (opening := self.peek()) not in ("[", "{"):
            return self.take()[0]
        first: dict[str | None, Any] = {}
        for key in self.entries():
            if first:
                self._advance(_SCALARS[opening])
            value = self.take()[0]
            first = first or {key: value}
        return first if opening == "{" else list(first.values())

    def check_size(self, characters: int) -> None:
        if characters > LONGEST_RECORD:
            check_size(characters, self._file, self._place()[0])

    def fault(self, cause: str) -> InputError:
        line, column = self._place()
        return InputError(f"{self._file}, line {line}, column {column + 1}: {cause}")

    def _advance(self, pattern: re.Pattern[str]) -> None:
        if match := pattern.match(self._text, self._at):
            self._at = match.end()

    def _key(self) -> str:
        if self.peek() != '"':
            raise self._invalid("Expecting a name in double quotes")
        key: str = self.take()[0]
        self._pass(":")
        return key

    def _pass(self, allowed: str) -> str:
        sign = self.peek()
        if not sign or sign not in allowed:
            raise self._invalid("Expecting " + " or ".join(map(repr, allowed)))
        self._at += 1
        return sign

    def _invalid(self, cause: str) -> InputError:
        at_end = self._at + _MARGIN > len(self._text) or cause.startswith("Unterminated")
        advice = "mend it, or see whether the file is cut off" if at_end else "mend it there"
        return self.fault(f"this is not valid JSON ({cause}); {advice}")

    def _place(self) -> tuple[int, int]:
        last_break = self._text.rfind("\n", 0, self._at)
        column = self._column + self._at if last_break < 0 else self._at - last_break - 1
        return self._line + self._text.count("\n", 0, self._at), column

    def _read_more(self) -> bool:
        """Double what is left to parse, so that a long value is tried only a few times."""
        left = len(self._text) - self._at
        self.check_size(left - _MARGIN)
        blocks, added = [], 0
        for block in self._blocks:
            blocks.append(block)
            added += len(block)
            if added > min(left, LONGEST_RECORD - left + _MARGIN):
                break
        if added:
            self._line, self._column = self._place()
            self._text, self._at = "".join([self._text[self._at :], *blocks]), 0
        return added > 0
