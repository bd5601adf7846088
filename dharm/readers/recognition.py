"""Which format a file has, by its name, its first bytes or its first lines."""

import contextlib
import re
import zipfile
from pathlib import PurePath

from dharm.errors import InputError
from dharm.options import name_key
from dharm.readers.bags import is_number
from dharm.readers.delimited import SEPARATOR_LINE
from dharm.readers.files import InputFile, log
from dharm.readers.jsonl import DECODER
from dharm.readers.records import LABEL, text_columns
from dharm.readers.registry import SUFFIXES
from dharm.readers.tool_lines import split_svmlight
from dharm.readers.vowpal import split_head
from dharm.text.schema import Schema

PLAIN = "files"
READABLE = "dharm reads CSV, TSV, JSON, Parquet, xlsx, plain text and counts from other tools"
BINARY_FORMATS = ("npz", "parquet", "xlsx")

_HEAD_LINES = 200
_BEFORE_TEXT = b"\xef\xbb\xbf\xff\xfe\0 \t\r\n"  # byte-order marks and space, in any encoding
_PROSE_SUFFIXES = (".txt", ".text", ".md")
_NAMES = {
    "uci": "UCI bag-of-words",
    "ldac": "LDA-C",
    "svmlight": "SVMlight",
    "vw": "Vowpal Wabbit",
    "mallet": "MALLET's lines of id, label and text",
}
_OLD_OFFICE = b"\xd0\xcf\x11\xe0"
_UNREADABLE = {
    _OLD_OFFICE: "an old or password-protected Office file; save it as a plain .xlsx",
    b"\xac\xed\x00\x05": "MALLET's binary form; give the text that MALLET imported",
    b"PK\x03\x04": "a zip archive that is no .xlsx or .npz; unpack it, or save it as .xlsx or CSV",
}
_JSON_START = re.compile(
    r"""\s*(
        \{ \s* "[^"\n]*" \s* :                                       # {"key":
      | \[ \s* \{ \s* "                                              # [{"
      | \[ \s* \[? \s* "[^"\n]*" \s*,\s* (["\[{\d-]|true|false|null) # ["text", and a value
      | \[ \s* \[ \s* \d+ \s* ,                                      # [[1,
    )""",
    re.VERBOSE,
)
_VOWPAL = re.compile(
    r"""[^|]* \s \|\|? [^\s|]           # id |modality
      | \| [^\s|]+ [ ] [^|]             # |modality word
      | [-+.,\d ]* '\S+ [ ]? \|\S* [ ]  # label 'tag|modality word
      | [-+.,\d ]* \|[ ] [^|]* \S:[\d.] # label | word:2
    """,
    re.VERBOSE,
)
_VOWPAL_ONLY = re.compile(r"[^\s\d]\d{0,9}:\.?\d|\s\|[|@]\w")  # word:2, |@modality or ||name
_VOWPAL_START = re.compile(r"([-+.,\d ]*)[^\s|]* ?\|(\S*) ")  # labels, an id, the first modality
_MALLET = re.compile(r"[^\t]+\t[^\t]{1,64}\t[^\t]*")  # id, label and text


def by_name(file: InputFile) -> str | None:
    is_uci = PurePath(file.path).name.startswith("docword.") and file.suffix not in SUFFIXES
    return "uci" if is_uci else SUFFIXES.get(file.suffix)


def format_of(file: InputFile, schema: Schema, text_named: bool) -> str:
    """Of a file that was named itself, not found in a folder."""
    chosen = file.format or by_name(file)
    if chosen in BINARY_FORMATS and not _is_unreadable_office(file):
        return chosen
    if found := _binary_format(file):
        return found
    chosen = chosen or _text_format(file, schema, text_named)
    return refined(file, chosen, schema, text_named)


def refined(file: InputFile, chosen: str, schema: Schema, text_named: bool) -> str:
    """The dialect, where the first lines tell several apart."""
    if chosen == "json":
        return "jsonl" if _is_json_lines(file) else "json"
    if chosen == "jsonl" and not file.format and file.head().lstrip(_BEFORE_TEXT).startswith(b"["):
        return "json"
    if chosen == "tsv" and not (file.format or text_named) and _is_mallet(_head(file), schema):
        return _announced(file, "mallet")
    if chosen == "svmlight" and _has_named_words(_head(file)):
        return "svmlight words"
    if chosen == "vw" and _is_labelled(_head(file), schema):
        return "vw labelled"
    return chosen


def counts_format(file: InputFile) -> str | None:
    """The format of counts that most of the first lines have. A wrong one is refused later."""
    lines = _head(file)
    if lines and lines[0].lower().startswith("%%matrixmarket"):
        return "mtx"
    if [len(line.split()) for line in lines[:4] if _is_numbers(line)] == [1, 1, 1, 3]:
        return _announced(file, "uci")
    may_be_prose = file.suffix in _PROSE_SUFFIXES
    if _most([_VOWPAL.match(line) is not None for line in lines]):
        return None if may_be_prose and not _is_surely_vowpal(lines) else _announced(file, "vw")
    rows = [split_svmlight(line) for line in lines if not line.startswith("#")]
    bags = [(label, pairs.split()) for label, pairs, _ in rows if pairs.strip()]
    if not _most([all(map(_is_pair, pairs)) for _, pairs in bags]) or len(bags) < len(rows) / 4:
        return None
    if may_be_prose and not (_has_named_words(lines) or _most([_is_sure_bag(*b) for b in bags])):
        return None
    is_ldac = _most([label == str(len(pairs)) for label, pairs in bags])
    return _announced(file, "ldac" if is_ldac and not _has_named_words(lines) else "svmlight")


def _announced(file: InputFile, chosen: str) -> str:
    message = f"reading {file} as {_NAMES[chosen]} (--format lines reads it as plain text)"
    file.notes.warn("such a format", message)
    return chosen


def _is_surely_vowpal(lines: list[str]) -> bool:
    """Headlines have bars too, but no weights, and no modality that keeps following an id."""
    if 3 * sum(_VOWPAL_ONLY.search(line) is not None for line in lines) >= len(lines):
        return True
    starts = [match for line in lines if (match := _VOWPAL_START.match(line[:200]))]
    names = [start[2] for start in starts]
    sure = [bool(start[1].strip()) or names.count(start[2]) > 1 for start in starts]
    return 2 * sum(sure) > len(lines)


def _is_sure_bag(label: str, pairs: list[str]) -> bool:
    """Unlike `John 3:16`."""
    return len(pairs) > 2 or (bool(label) and all(map(is_number, label.split(","))))


def _is_unreadable_office(file: InputFile) -> bool:
    return file.head(4) == _OLD_OFFICE


def _binary_format(file: InputFile) -> str | None:
    """None for text. Any other binary file is refused."""
    start = file.head(4)
    if start == b"PAR1" and file.is_binary():
        return "parquet"
    if start == b"PK\x03\x04":
        with file.open() as stream, contextlib.suppress(ValueError, NotImplementedError):
            names = zipfile.ZipFile(stream).namelist()
            if "xl/workbook.xml" in names or "format.npy" in names:
                return "npz" if "format.npy" in names else "xlsx"
    if start in _UNREADABLE:
        raise InputError(f"{file} is a binary file: {_UNREADABLE[start]}")
    if file.is_binary():
        raise InputError(f"{file} is a binary file; {READABLE}, so export it as one of those")
    return None


def _text_format(file: InputFile, schema: Schema, text_named: bool) -> str:
    if schema.format in ("lines", PLAIN) and file.suffix in _PROSE_SUFFIXES:
        return PLAIN
    if _JSON_START.match(next(file.texts(), "")):
        return "json"
    if chosen := counts_format(file):
        return chosen
    lines = _head(file)
    if lines and (chosen := _table_format(file, lines[0], schema)):
        return chosen
    if text_named or _is_mallet(lines, schema):
        return "tsv" if "\t" in "".join(lines[:5]) or file.suffix == ".txt" else "csv"
    if file.copy and not file.suffix:
        log.info(f"reading {file} as plain text (--format or --text overrides)")
    elif file.suffix not in (*_PROSE_SUFFIXES, "") and not schema.format:
        message = f"{file}: unknown suffix, so it is read as plain text (--format overrides)"
        file.notes.warn("an unknown suffix", message)
    return PLAIN


def _table_format(file: InputFile, first: str, schema: Schema) -> str | None:
    """By a header that names the text. Excel gives its "Unicode Text" tables the suffix .txt."""
    if SEPARATOR_LINE.fullmatch(first):
        return "csv"
    for separator in "\t,;|":
        cells = first[:4096].split(separator)
        is_prose = separator != "\t" and separator + " " in first
        is_header = len(cells) > 1 or file.suffix not in _PROSE_SUFFIXES
        keys = {name_key(cell.strip('"')) for cell in cells}
        if is_header and not is_prose and keys.intersection(text_columns(schema)):
            return "tsv" if separator == "\t" and len(cells) > 1 else "csv"
    return None


def _head(file: InputFile) -> list[str]:
    """The first lines that are not blank, of about a megabyte at most."""
    blocks = ([line.strip(" ") for line in block if line.strip()] for block in file.line_blocks())
    return next(filter(None, blocks), [])[:_HEAD_LINES]


def _most(answers: list[bool]) -> bool:
    return 2 * sum(answers) > len(answers)


def _is_numbers(line: str) -> bool:
    return all(map(is_number, line.split(None, 3)))


def _is_pair(token: str) -> bool:
    word, _, count = token.rpartition(":")
    return bool(word) and is_number(count)


def _is_json_lines(file: InputFile) -> bool:
    """Whether a whole object stands on the first line, and more follows."""
    first, _, rest = next(file.texts(), "").lstrip().partition("\n")
    with contextlib.suppress(ValueError, RecursionError):
        return bool(rest.strip()) and isinstance(DECODER.decode(first), dict)
    return False


def _has_named_words(lines: list[str]) -> bool:
    pairs = (split_svmlight(line)[1].split()[:100] for line in lines if not line.startswith("#"))
    return _most([not pair.partition(":")[0].isdecimal() for some in pairs for pair in some])


def _is_mallet(lines: list[str], schema: Schema) -> bool:
    """Three cells a line and no header: an id, a label that recurs, and some prose."""
    if not lines or not all(map(_MALLET.fullmatch, lines)) or len(schema.word_fields) != 1:
        return False
    ids, labels, texts = zip(*(line.split("\t") for line in lines), strict=True)
    columns = set(text_columns(schema))
    if any(map(str.isdecimal, columns)) or columns & set(map(name_key, (*ids, *labels, *texts))):
        return False
    recurs = labels.count(labels[0]) > 1 or len(lines) < 5
    return recurs and len(set(ids)) >= len(set(labels)) and len(texts[0].split()) > 2


def _is_labelled(lines: list[str], schema: Schema) -> bool:
    """Whether lines begin with labels, as in Vowpal Wabbit, and not with ids, as in BigARTM."""
    heads = [split_head(line.partition("|")[0]) for line in lines if "|" in line]
    numbers = [number for before, _ in heads for token in before for number in token.split(",")]
    if not heads or not all(map(is_number, numbers)):
        return False
    if any(tag for _, tag in heads) or LABEL in (field.name for field in schema.fields):
        return True
    firsts = [before[0] for before, _ in heads if before]
    return 2 * len(set(firsts)) <= len(firsts) or not all(map(str.isdecimal, firsts))
