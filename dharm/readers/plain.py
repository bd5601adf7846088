"""Plain text, with a document a line or a file."""

from collections.abc import Iterator

from dharm.readers.files import InputFile
from dharm.readers.rows import Request, Rows, batches, rows_of_objects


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
