"""Plain text, with a document a line or a file, and the tagged text of bibliographic exports."""

import re
from collections.abc import Iterator

from dharm.readers.files import InputFile
from dharm.readers.records import Request, Rows, batches, rows_of_objects

# The start of a file, that of a line with a tag, and the tags that begin and end a record.
_STYLES = {
    "RIS": (r"(?:.*\n){0,5}?TY  - ", r"([A-Z][A-Z0-9])  -(?: |$)", "TY", "ER"),
    "Web of Science": (r"FN .*\nVR \d", r"([A-Z][A-Z0-9])(?: |$)", "PT", "ER"),
    "MEDLINE": (r"PMID- \d", r"(?=.{4}-)([A-Z]{2,4}) *-(?: |$)", "PMID", None),
}
# Columns under plain names, each from the first of these tags that a record has.
_NAMES = {
    "title": ("TI", "T1"),
    "abstract": ("AB", "N2"),
    "authors": ("AU", "A1"),
    "keywords": ("KW", "OT", "DE"),
    "year": ("PY", "Y1", "DP"),
    "id": ("UT", "PMID", "DO"),
}
_WEB_OF_SCIENCE_LISTS = ("AU", "AF", "CR", "C1")  # Each of their lines is a value.


def read_lines(file: InputFile, request: Request) -> Iterator[Rows]:
    for places, texts in batches(_documents(file)):
        yield Rows(places, request.keys[:1], [texts].__getitem__)


def _documents(file: InputFile) -> Iterator[tuple[int, int, str]]:
    """A blank line is an empty document, so that rows match lines, unless it ends the file."""
    last = number = 0
    for number, line in enumerate(file.lines(), 1):
        if line.strip(" \t\f\v"):
            yield from ((blank, 0, "") for blank in range(last + 1, number))
            yield number, len(line), line
            last = number
    yield from ((blank, 0, "") for blank in range(last + 1, number + 1) if file.goes_on)


def read_file(file: InputFile, request: Request) -> Iterator[Rows]:
    blocks, size = [], 0
    for lines in file.line_blocks():
        blocks.append("\n".join(lines))
        file.check_size(size := size + len(blocks[-1]) + 1, 1)
    yield rows_of_objects([1], [{"id": file.name, request.keys[0]: "\n".join(blocks)}])


def reference_style(head: str) -> str | None:
    return next(
        (name for name, (start, *_) in _STYLES.items() if re.match(start, head.lstrip())), None
    )


def read_references(file: InputFile, request: Request) -> Iterator[Rows]:
    """Each tag is a column. The column `text` is the title and the abstract."""
    named = ((line, size, _with_names(tags)) for line, size, tags in _references(file))
    return (rows_of_objects(*batch) for batch in batches(named))


def _references(file: InputFile) -> Iterator[tuple[int, int, dict[str, list[str]]]]:
    if not (style := reference_style(next(file.texts(), ""))):
        raise file.refusal(1, f"this is not the start of an export as {' or '.join(_STYLES)}")
    _, pattern, first, last = _STYLES[style]
    tags: dict[str, list[str]] = {}
    start, size, tag, tagged = 0, 0, "", re.compile(pattern)
    for number, line in file.filled_lines():
        match = tagged.match(line)
        tag, value = (match[1], line[match.end() :].strip()) if match else (tag, line.strip())
        if match and tags and tag in (first, last):
            yield start, size, tags
            tags = {}
        if match and tag == first:
            start, size, tags = number, 0, {tag: [value]}
        elif tags and (match or (first == "PT" and tag in _WEB_OF_SCIENCE_LISTS)):
            tags.setdefault(tag, []).append(value)
        elif tags:
            tags[tag][-1] += " " + value
        file.check_size(size := size + len(line) + 32, start)
    if tags and last:
        raise file.refusal(start, f"this record never ends with {last}; the file may be cut off")
    if tags:
        yield start, size, tags


def _with_names(tags: dict[str, list[str]]) -> dict[str, str]:
    """Repeated tags are put on lines of their own, which are read as so many tags again."""
    record = {tag: "\n".join(values) for tag, values in tags.items()}
    for name, choices in _NAMES.items():
        record[name] = next((record[tag] for tag in choices if tag in record), "")
    return record | {"year": record["year"][:4], "text": f"{record['title']}\n{record['abstract']}"}
