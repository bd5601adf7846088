"""Plain text: one document a line, or one a file."""

from collections.abc import Iterator

from dharm.readers.files import InputFile, Unfinished, check_size
from dharm.readers.records import FILE_NAME, WHOLE_TEXT, Record
from dharm.text.schema import Schema


def read_lines(file: InputFile, schema: Schema) -> Iterator[Record]:
    """A blank line is an empty document, so that rows match lines, unless it ends the file."""
    last = number = file.first_line - 1
    for number, line in enumerate(file.lines(), file.first_line):
        if line and not line.isspace():
            yield from (Record(blank, 0, {WHOLE_TEXT: ""}) for blank in range(last + 1, number))
            yield Record(number, len(line), {WHOLE_TEXT: line})
            last = number
    if last < number and file.goes_on:
        raise Unfinished


def filled_lines(file: InputFile, schema: Schema) -> Iterator[Record]:
    """The lines that are not blank, for formats that parse them."""
    for number, line in enumerate(file.lines(), file.first_line):
        if line and not line.isspace():
            yield Record(number, len(line), line)


def read_file(file: InputFile, schema: Schema) -> Iterator[Record]:
    blocks, size = [], 0
    for lines in file.line_blocks():
        blocks.append("\n".join(lines))
        size += len(blocks[-1]) + 1
        check_size(size, file, 1)
    yield Record(1, size, {WHOLE_TEXT: "\n".join(blocks), FILE_NAME: file.name})
