"""Bibliographic exports: RIS and Web of Science, read by rispy, and MEDLINE, by Biopython."""

import re
from collections.abc import Iterator
from typing import Any

from dharm.readers.files import InputFile
from dharm.readers.rows import Request, Rows, batches_of_objects

# How a file begins, and how a record does.
_STYLES = {
    "RIS": (r"(?:.*\n){0,5}?TY\s\s[-–—]\s", "TY  -"),
    "Web of Science": (r"FN .*\nVR \d", "PT "),
    "MEDLINE": (r"PMID- \d", "PMID-"),
}
# Columns under plain names, each from the first of these tags that a record has.
_NAMES = {
    "title": ("TI", "T1"),
    "abstract": ("AB", "N2"),
    "authors": ("AU", "A1"),
    "keywords": ("KW", "OT", "DE"),
    "year": ("PY", "Y1"),
    "id": ("UT", "PMID", "DO"),
}
# With the spaces and the dash that an editor may have put in. rispy would miss such a tag.
_TAG = re.compile(r"^([A-Z][A-Z0-9])\s\s[-–—]\s?")


def reference_style(head: str) -> str | None:
    found = (name for name, (start, _) in _STYLES.items() if re.match(start, head.lstrip()))
    return next(found, None)


def read_references(file: InputFile, request: Request) -> Iterator[Rows]:
    """Each tag is a column. The column `text` is the title and the abstract."""
    return batches_of_objects(_references(file))


def _references(file: InputFile) -> Iterator[tuple[int, int, dict[str, str]]]:
    """The parser gets one record at a time, since it holds all and drops one that is cut off."""
    if not (style := reference_style(next(file.texts(), ""))):
        raise file.refusal(1, f"this is not the start of an export as {' or '.join(_STYLES)}")
    parse = _medline if style == "MEDLINE" else _parser(style).parse_lines
    for start, size, lines in _records(file, _STYLES[style][1]):
        if not (found := parse(iter(lines))):
            raise file.refusal(start, "this record never ends with ER; the file may be cut off")
        yield start, size, _columns(found[0])


def _records(file: InputFile, opening: str) -> Iterator[tuple[int, int, list[str]]]:
    """The number of each one's first line, its size and its lines."""
    start, size, lines = 0, 0, [""]
    for number, line in file.filled_lines():
        if (line := _TAG.sub(r"\1  - ", line)).startswith(opening):
            if start:
                yield start, size, lines
            start, size, lines = number, 0, []
        lines.append(line)
        file.check_size(size := size + len(line) + 32, start or number)
    if start:
        yield start, size, lines


def _parser(style: str) -> Any:
    import rispy

    kind = rispy.RisParser if style == "RIS" else rispy.WokParser
    tags = {tag: tag for tag in kind.DEFAULT_MAPPING}
    # RIS may repeat any tag, and rispy keeps only the first of one that is no list.
    lists = list(tags) if style == "RIS" else ["AU", "AF", "C1", "CR"]
    return kind(mapping=tags, list_tags=lists, skip_unknown_tags=True)


def _medline(lines: Iterator[str]) -> list[dict[str, Any]]:
    """Biopython would take a keyword that goes on in a second line for two. DP is the date."""
    from Bio import Medline

    tags = Medline.read(re.sub(r"\n\s+", " ", "\n".join(lines)).split("\n"))
    return [{**tags, "PY": tags.get("DP", "")}]


def _columns(tags: dict[str, Any]) -> dict[str, str]:
    """Repeated tags are put on lines of their own, which are read as so many tags again."""
    record = {tag: one if isinstance(one, str) else "\n".join(one) for tag, one in tags.items()}
    for name, choices in _NAMES.items():
        record[name] = next((record[tag] for tag in choices if tag in record), "")
    return record | {"year": record["year"][:4], "text": f"{record['title']}\n{record['abstract']}"}
