"""Which format a file has, by its name, its first bytes or its first lines."""

import contextlib
import csv
import re
import zipfile
from dataclasses import replace

from dharm.errors import InputError
from dharm.readers.count_lines import LABEL, is_number, split_head, split_svmlight
from dharm.readers.files import InputFile, log
from dharm.readers.formats import SUFFIXES
from dharm.readers.json_stream import DECODER
from dharm.readers.references import reference_style
from dharm.readers.rows import names_text
from dharm.readers.tables import SEPARATOR_LINE, SPACED_NAMES
from dharm.text.schema import Schema

PLAIN = "files"
READABLE = "dharm reads CSV, TSV, JSON, Parquet, xlsx, plain text and counts from other tools"
BINARY_FORMATS = ("npz", "parquet", "arrow", "xlsx", "archive")
_PROSE_SUFFIXES = (".txt", ".text", ".md")
_BEFORE_TEXT = b"\xef\xbb\xbf\xff\xfe\0 \t\r\n"  # byte-order marks and space, in any encoding
_GUESSED = {
    "uci": "UCI bag-of-words",
    "ldac": "LDA-C",
    "svmlight": "SVMlight",
    "vw": "Vowpal Wabbit",
    "mallet": "MALLET's lines of id, label and text",
}
# Members that show what a zip file is. The last two are those of Word, OpenOffice and EPUB.
_ZIPPED = {
    "format.npy": "npz",
    "xl/workbook.xml": "xlsx",
    **dict.fromkeys(("[Content_Types].xml", "mimetype")),
}
_UNREADABLE = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Office file; save it as a plain .xlsx",
    b"\xac\xed\x00\x05": "MALLET's binary form; give the text that MALLET imported",
}
_UNREAD_REFERENCES = {
    "BibTeX": r"(?m)^@\w+\{\S*,\s+\w+\s*=",
    "EndNote": r"\A\s*%0 .*\n%[A-Z] ",
    "Scopus text": r"\A\s*Scopus\s+EXPORT DATE:",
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
_COLUMN_NAME = re.compile(r"[^\W\d][\w.()/#-]*( [\w.()/#-]+){0,3}")


def by_name(file: InputFile) -> str | None:
    is_uci = file.last_name.startswith("docword.") and file.suffix not in SUFFIXES
    return "uci" if is_uci else SUFFIXES.get(file.suffix)


def recognised(file: InputFile, schema: Schema, text_named: bool) -> InputFile:
    """With its format, and the dialect of it. A format that it has already is the user's choice."""
    file.check_start()
    if (start := file.head(4)) in _UNREADABLE:
        raise InputError(f"{file} is a binary file: {_UNREADABLE[start]}")
    chosen = file.format or by_name(file)
    if chosen not in BINARY_FORMATS and file.is_binary():
        if not (chosen := _binary_format(file)):
            raise InputError(f"{file} is a binary file; {READABLE}, so export it as one of those")
    elif not chosen:
        chosen = text_format(file, schema) or _usual_format(file, schema, text_named)
    return replace(file, format=_dialect(file, chosen, schema, text_named))


def _binary_format(file: InputFile) -> str | None:
    head = file.head(512)
    if head.startswith(b"PK"):
        with file.opened_as("a zip file", "copy or download it again") as stream:
            names = zipfile.ZipFile(stream).namelist()
        return next((kind for member, kind in _ZIPPED.items() if member in names), "archive")
    if head.startswith((b"PAR1", b"ARROW1", b"\xff\xff\xff\xff")):
        return "parquet" if head.startswith(b"PAR1") else "arrow"
    return "archive" if head[257:262] == b"ustar" else None


def text_format(file: InputFile, schema: Schema) -> str | None:
    """The format that its first lines show, if they show one."""
    is_prose = file.suffix in _PROSE_SUFFIXES
    if schema.format in ("lines", PLAIN) and is_prose:
        return PLAIN
    text, lines = next(file.texts(), ""), _head(file)
    if _JSON_START.match(text):
        return "json"
    if reference_style(text[:4096]):
        return "references"
    for name, pattern in _UNREAD_REFERENCES.items():
        if (file.suffix == ".bib" or name != "BibTeX") and re.search(pattern, text):
            raise InputError(f"{file} holds references as {name}; export them as RIS or CSV")
    return _counts_format(file, lines, is_prose) or _table_format(lines, schema, is_prose)


def _usual_format(file: InputFile, schema: Schema, text_named: bool) -> str:
    if text_named:
        return "tsv" if "\t" in "".join(_head(file)[:5]) or file.suffix == ".txt" else "csv"
    if file.copy and not file.suffix:
        log.info(f"reading {file} as plain text (--format or --text overrides)")
    elif file.suffix not in (*_PROSE_SUFFIXES, "") and not schema.format:
        message = f"{file}: unknown suffix, so it is read as plain text (--format overrides)"
        file.notes.add("an unknown suffix", message)
    return PLAIN


def _dialect(file: InputFile, chosen: str, schema: Schema, text_named: bool) -> str:
    if chosen == "jsonl" and not file.format and file.head().lstrip(_BEFORE_TEXT).startswith(b"["):
        return "json"
    if chosen == "json":
        first, _, rest = next(file.texts(), "").lstrip().partition("\n")
        with contextlib.suppress(ValueError, RecursionError):
            return "jsonl" if rest.strip() and isinstance(DECODER.decode(first), dict) else chosen
    if chosen == "tsv" and not (file.format or text_named) and _is_mallet(_head(file), schema):
        chosen = "mallet"
    if chosen in _GUESSED and not file.format and chosen != by_name(file):
        message = f"reading {file} as {_GUESSED[chosen]} (--format lines reads it as plain text)"
        file.notes.add("such a format", message)
    if chosen == "svmlight" and _has_named_words(_head(file)):
        return "svmlight words"
    return "vw labelled" if chosen == "vw" and _is_labelled(_head(file), schema) else chosen


def _head(file: InputFile) -> list[str]:
    """The first lines that are not blank, of about a megabyte at most."""
    blocks = ([line.strip(" ") for line in block if line.strip()] for block in file.line_blocks())
    return next(filter(None, blocks), [])[:200]


def _most(answers: list[bool]) -> bool:
    return 2 * sum(answers) > len(answers)


def _table_format(lines: list[str], schema: Schema, may_be_prose: bool) -> str | None:
    """By a header that names the text, or that has only names, above rows of as many cells."""
    if lines and SEPARATOR_LINE.fullmatch(lines[0]):
        return "csv"
    is_quoted = lines[1:] and SPACED_NAMES.fullmatch(lines[0]) and lines[1].startswith('"')
    if is_quoted and all(map(_COLUMN_NAME.fullmatch, lines[0][1:-1].split('" "'))):
        return "csv"
    for separator in "\t,;|" if lines else "":
        names = [cell.strip('"') for cell in lines[0][:4096].split(separator)]
        if (separator != "\t" and separator + " " in lines[0]) or (may_be_prose and not names[1:]):
            continue
        is_table = names_text(schema, names)
        if not is_table and names[1:] and all(map(_COLUMN_NAME.fullmatch, names)):
            with contextlib.suppress(csv.Error):
                rows = list(csv.reader(lines[1:], delimiter=separator))
                has_prose = any(cell.count(" ") > 2 for cells in rows for cell in cells)
                is_table = has_prose and _most([0 <= len(r) - len(names) <= 1 for r in rows])
        if is_table:
            return "tsv" if separator == "\t" and names[1:] else "csv"
    return "tsv" if _is_mallet(lines, schema) else None


def _is_mallet(lines: list[str], schema: Schema) -> bool:
    """Three cells a line and no header: an id, a label that recurs, and some prose."""
    if not lines or not all(map(_MALLET.fullmatch, lines)) or len(schema.word_fields) != 1:
        return False
    ids, labels, texts = zip(*(line.split("\t") for line in lines), strict=True)
    if any(map(str.isdecimal, schema.content_keys)) or names_text(schema, ids + labels + texts):
        return False
    recurs = labels.count(labels[0]) > 1 or len(lines) < 5
    return recurs and len(set(ids)) >= len(set(labels)) and len(texts[0].split()) > 2


def _counts_format(file: InputFile, lines: list[str], may_be_prose: bool) -> str | None:
    """The format of counts that most of the first lines have. A wrong one is refused later."""
    if lines and lines[0].lower().startswith("%%matrixmarket"):
        return "mtx"
    starts = [line.split(None, 3) for line in lines[:4]]
    if [len(start) for start in starts if all(map(is_number, start))] == [1, 1, 1, 3]:
        return "uci"
    if _most([_VOWPAL.match(line) is not None for line in lines]):
        return None if may_be_prose and not _is_surely_vowpal(lines) else "vw"
    rows = [split_svmlight(line) for line in lines if not line.startswith("#")]
    bags = [(label, pairs.split()) for label, pairs, _ in rows if pairs.strip()]
    if not _most([all(map(_is_pair, pairs)) for _, pairs in bags]) or len(bags) < len(rows) / 4:
        return None
    if _has_named_words(lines):
        return "svmlight"
    # Unlike `John 3:16`, a line of counts has several pairs, or a number for a label.
    sure = [len(pairs) > 2 or all(map(is_number, label.split(","))) for label, pairs in bags]
    if may_be_prose and not _most(sure):
        return None
    return "ldac" if _most([label == str(len(pairs)) for label, pairs in bags]) else "svmlight"


def _is_pair(token: str) -> bool:
    word, _, count = token.rpartition(":")
    return bool(word and is_number(count))


def _has_named_words(lines: list[str]) -> bool:
    pairs = (split_svmlight(line)[1].split()[:100] for line in lines if not line.startswith("#"))
    return _most([not pair.partition(":")[0].isdecimal() for some in pairs for pair in some])


def _is_surely_vowpal(lines: list[str]) -> bool:
    """Headlines have bars too, but no weights, and no modality that keeps following an id."""
    if 3 * sum(_VOWPAL_ONLY.search(line) is not None for line in lines) >= len(lines):
        return True
    starts = [match for line in lines if (match := _VOWPAL_START.match(line[:200]))]
    names = [start[2] for start in starts]
    sure = [bool(start[1].strip()) or names.count(start[2]) > 1 for start in starts]
    return 2 * sum(sure) > len(lines)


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
