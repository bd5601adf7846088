"""Other tools' files with a document a line: LDA-C, SVMlight, Vowpal Wabbit, MALLET, GibbsLDA++."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from dharm.readers.files import InputFile
from dharm.readers.matrices import checked_counts
from dharm.readers.rows import BadValue, Bag, NumberedBag, Request, Rows, batches_of_objects
from dharm.text.schema import column_key

LABEL = "label"  # the column of a format's labels
MAIN_MODALITY = "text"  # the column of Vowpal Wabbit's words that stand in no modality

_NUMBER = r"[-+]?(?:(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|(?i:nan|inf(?:inity)?))"
is_number = re.compile(_NUMBER).fullmatch
is_count = re.compile("[0-9]{1,15}").fullmatch
_NUMBERED = re.compile(rf"(?:\s*+[0-9]{{1,15}}:{_NUMBER}(?!\S))*+\s*")
_COMMENT = re.compile(rf"(?<![^\s0-9])#(?![^\s:]*+:{_NUMBER}(?!\S))")  # not in #tag:1 or C#:2
_MALLET_LINE = re.compile(r"\s*([^\s,]+)[\s,]+([^\s,]+)[\s,]*(.*)", re.DOTALL)

Parser = Callable[[str, str], dict[str, Any]]  # from a line and the key of its words to its columns


def read_count_lines(parse: Parser, file: InputFile, request: Request) -> Iterator[Rows]:
    def parsed() -> Iterator[tuple[int, int, dict[str, Any]]]:
        for number, line in lines_of(file):
            try:
                yield number, len(line), parse(line, request.keys[0])
            except BadValue as error:
                raise file.refusal(number, error) from None

    return batches_of_objects(parsed())


def lines_of(file: InputFile) -> Iterator[tuple[int, str]]:
    """Those that are documents."""
    if file.format.startswith("svmlight"):
        return (pair for pair in file.filled_lines() if not pair[1].lstrip().startswith("#"))
    return _low_lines(file) if file.format == "low" else file.filled_lines()


def _low_lines(file: InputFile) -> Iterator[tuple[int, str]]:
    """The number of documents, and then each one's words. A blank line is an empty document."""
    lines = enumerate(file.lines(), 1)
    first, header = next(((n, text.strip()) for n, text in lines if text.strip()), (1, ""))
    if not is_count(header):
        cause = f"expected the number of documents, not {header[:60]!r}"
        raise file.refusal(first, f"{cause}; --format lines reads a text without it")
    promised, found = int(header), 0
    for number, line in lines:
        if number - first <= promised:
            yield number, line
        if number - first <= promised or line.strip():
            found = number - first
    file.check_count(first, "documents", promised, found)


def parse_low(line: str, main: str) -> dict[str, Any]:
    return {main: Bag(words := line.split(), np.ones(len(words)))}


def parse_mallet(line: str, main: str) -> dict[str, Any]:
    """An id, a label and the text, parted by tabs, or else by spaces or commas."""
    if len(cells := line.split("\t", 2)) < 3:
        if not (match := _MALLET_LINE.fullmatch(line)):
            raise BadValue("expected an id, a label and a text, as MALLET imports them")
        cells = list(match.groups())
    return dict(zip(("id", LABEL, main), cells, strict=True))


def parse_ldac(line: str, main: str) -> dict[str, Any]:
    """The number of pairs, and then the pairs: `2 0:1 17:2`."""
    promised, pairs, *_ = *line.split(None, 1), ""
    if not is_count(promised):
        raise BadValue(f"a line of LDA-C begins with its number of words, not {promised[:60]!r}")
    if int(promised) != len((bag := _numbered_bag(pairs)).counts):
        raise BadValue(
            f"the line promises {int(promised):,} words, but has {len(bag.counts):,}; "
            "the file may be cut off, or be SVMlight (--format svmlight)"
        )
    return {main: bag}


def parse_svmlight(line: str, main: str, named: bool = False) -> dict[str, Any]:
    """With `named` as MALLET has it: words in place of numbers. A one-word comment is the id."""
    label, pairs, comment = split_svmlight(line)
    bag = _named_bag(pairs.split(), counts_needed=True) if named else _numbered_bag(pairs)
    return {LABEL: labels_in(label), "id": comment * (len(comment.split()) == 1), main: bag}


def split_svmlight(line: str) -> tuple[str, str, str]:
    """The label, the pairs and the comment of `label qid:1 3:1 17:2 # comment`."""
    comment = _COMMENT.search(line) if "#" in line else None
    body = line[: comment.start()] if comment else line
    label, pairs, *_ = *body.split(None, 1), "", ""
    if ":" in label:
        label, pairs = "", body
    query = re.match(r"\s*qid:\S+", pairs)
    return label, pairs[query.end() :] if query else pairs, line[len(body) + 1 :].strip()


def labels_in(label: str) -> list[str]:
    """`1,3` is two labels, and `+1` is `1`."""
    return [one.removeprefix("+") if is_number(one) else one for one in label.split(",") if one]


def parse_vowpal(line: str, main: str, labelled: bool = False) -> dict[str, Any]:
    name, label, modalities = split_vowpal(line, labelled)
    record: dict[str, Any] = {"id": name, LABEL: labels_in(label)}
    for key, factor, words in modalities:
        bag = _named_bag(words.split())
        counts = checked_counts(bag.counts * checked_counts(np.array([factor])))
        before = record[key] if isinstance(record.get(key), Bag) else Bag([], np.empty(0))
        record[key] = Bag(before.words + bag.words, np.concatenate([before.counts, counts]))
    return record


def split_vowpal(line: str, labelled: bool) -> tuple[str, str, list[tuple[str, float, str]]]:
    """The id, the label, and each modality's key, factor (as in |title:2) and words.

    A `labelled` line is `label weight 'id |modality word:2`. BigARTM's is `id word |modality word`.
    """
    if "||" in line and re.search(r"(?<!\S)\|\|", line):
        raise BadValue(
            "this is one of BigARTM's transaction files (||), which dharm does not read; "
            "write each document's words under plain |modality names"
        )
    head, *parts = re.split(r"\|(\S*)", line)
    if labelled and not parts:
        raise BadValue("there is no | before the words; the file may be cut off")
    if labelled:
        numbers, name = split_head(head)
    else:
        name, words = [*head.split(None, 1), "", ""][:2]
        numbers = []
        parts = ["", words, *parts] if words else parts
    modalities = []
    for written, words in zip(parts[::2], parts[1::2], strict=True):
        bare, colon, factor = written.rpartition(":")
        bare, factor = (bare, factor) if colon and is_number(factor) else (written, "1")
        key = column_key(bare.removeprefix("@"))
        modalities.append(
            (MAIN_MODALITY if key in ("", "default_class") else key, float(factor), words)
        )
    return name, numbers[0] if numbers else "", modalities


def split_head(head: str) -> tuple[list[str], str]:
    """Before Vowpal Wabbit's first bar: a label with its weights, and an id that touches it."""
    tokens = head.split()
    if tokens and (tokens[-1].startswith("'") or not head[-1].isspace()):
        return tokens[:-1], tokens[-1].removeprefix("'")
    return tokens, ""


def _numbered_bag(pairs: str) -> NumberedBag:
    """Of text such as `3:1 17:2`."""
    if not _NUMBERED.fullmatch(pairs):
        wrong = next(pair for pair in pairs.split() if not _NUMBERED.fullmatch(pair))
        raise _not_a_pair(wrong, "a word's number and its count, such as 17:2")
    numbers = np.array(pairs.replace(":", " ").split(), np.float64)
    return NumberedBag(numbers[::2].astype(np.int64), checked_counts(numbers[1::2]))


def _named_bag(tokens: Iterable[str], counts_needed: bool = False) -> Bag:
    """Of tokens such as `word:2`, or `word` for a count of one."""
    words, counts = [], []
    for token in tokens:
        word, _, count = token.rpartition(":")
        if not (word and is_number(count)):
            if counts_needed:
                raise _not_a_pair(token, "a word and its count, such as word:2")
            word, count = token, "1"
        words.append(word)
        counts.append(count)
    return Bag(words, checked_counts(np.array(counts, np.float64)))


def _not_a_pair(token: str, wanted: str) -> BadValue:
    return BadValue(f"{token[:60]!r} is not {wanted}; the file may be cut off")
