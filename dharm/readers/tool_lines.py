"""Other tools' files with one document a line: LDA-C, SVMlight, MALLET and GibbsLDA++."""

import re
from collections.abc import Iterator

import numpy as np

from dharm.errors import InputError
from dharm.readers.bags import NUMBER, is_number, named_bag, numbered_bag
from dharm.readers.files import InputFile
from dharm.readers.records import LABEL, WHOLE_TEXT, BadValue, Bag, Record, Values
from dharm.text.schema import Schema

# A word such as #tag:1 or C#:2 begins no comment.
_COMMENT = re.compile(rf"(?<![^\s0-9])#(?![^\s:]*+:{NUMBER}(?!\S))")
_QUERY = re.compile(r"\s*qid:\S+")
_MALLET_LINE = re.compile(r"\s*([^\s,]+)[\s,]+([^\s,]+)[\s,]*(.*)", re.DOTALL)


def parse_ldac(line: str) -> Values:
    """The number of pairs, and then the pairs: `2 0:1 17:2`."""
    promised, pairs = _first_and_rest(line)
    if not (promised.isascii() and promised.isdecimal() and len(promised) < 16):
        raise BadValue(f"a line of LDA-C begins with its number of words, not {promised[:60]!r}")
    bag = numbered_bag(pairs)
    if int(promised) != len(bag.counts):
        raise BadValue(
            f"the line promises {int(promised):,} words, but has {len(bag.counts):,}; "
            "the file may be cut off, or be SVMlight (--format svmlight)"
        )
    return {WHOLE_TEXT: bag}


def read_svmlight(file: InputFile, schema: Schema) -> Iterator[Record]:
    for number, line in enumerate(file.lines(), file.first_line):
        if line.strip()[:1] not in ("", "#"):
            yield Record(number, len(line), line)


def split_svmlight(line: str) -> tuple[str, str, str]:
    """The label, the pairs and the comment of `label qid:1 3:1 17:2 # comment`."""
    comment = _COMMENT.search(line) if "#" in line else None
    body = line[: comment.start()] if comment else line
    label, pairs = _first_and_rest(body)
    if ":" in label:
        label, pairs = "", body
    query = _QUERY.match(pairs)
    return label, pairs[query.end() :] if query else pairs, line[len(body) + 1 :].strip()


def parse_svmlight(line: str) -> Values:
    label, pairs, comment = split_svmlight(line)
    return {WHOLE_TEXT: numbered_bag(pairs), **_label_and_id(label, comment)}


def parse_svmlight_words(line: str) -> Values:
    """As MALLET has it, with words in place of their numbers."""
    label, pairs, comment = split_svmlight(line)
    bag = named_bag(pairs.split(), counts_needed=True)
    return {WHOLE_TEXT: bag, **_label_and_id(label, comment)}


def labels_in(label: str) -> list[str]:
    """`1,3` is two labels, and `+1` is `1`."""
    return [one.removeprefix("+") if is_number(one) else one for one in label.split(",") if one]


def _label_and_id(label: str, comment: str) -> Values:
    """A comment of one word is the document's id."""
    return {LABEL: labels_in(label), "id": comment if len(comment.split()) == 1 else None}


def parse_mallet(line: str) -> Values:
    """An id, a label and the text, parted by tabs, or else by spaces or commas."""
    cells = line.split("\t", 2)
    if len(cells) < 3:
        if not (match := _MALLET_LINE.fullmatch(line)):
            raise BadValue("expected an id, a label and a text, as MALLET imports them")
        cells = list(match.groups())
    return dict(zip(("id", LABEL, WHOLE_TEXT), cells, strict=True))


def read_low(file: InputFile, schema: Schema) -> Iterator[Record]:
    """The number of documents, and then each one's words. A blank line is an empty document."""
    lines = enumerate(file.lines(), 1)
    first, header = next(((n, text.strip()) for n, text in lines if text.strip()), (1, ""))
    if not (header.isascii() and header.isdecimal() and len(header) < 16):
        raise InputError(
            f"{file}, line {first}: expected the number of documents, not {header[:60]!r}; "
            "--format lines reads a text without it"
        )
    promised, found = int(header), 0
    for number, line in lines:
        if number - first <= promised:
            yield Record(number, len(line), line)
        if number - first <= promised or line.strip():
            found = number - first
    if found != promised:
        raise InputError(
            f"{file}: line {first} promises {promised:,} documents, but the file has {found:,}; "
            "it may be cut off, or its header is wrong"
        )


def parse_low(line: str) -> Values:
    words = line.split()
    return {WHOLE_TEXT: Bag(words, np.ones(len(words)))}


def _first_and_rest(line: str) -> tuple[str, str]:
    first, rest, *_ = *line.split(None, 1), "", ""
    return first, rest
