"""A JSON file: a list of records, an object that wraps one, or a table as pandas writes it.

Every shape is streamed, and gives each record as the text of an object, like a line of JSON Lines.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, zip_longest
from typing import Any

from dharm.errors import InputError
from dharm.options import name_key
from dharm.readers.files import InputFile, check_size
from dharm.readers.json_scanner import Scanner
from dharm.readers.records import Record, columns_to_read, text_columns
from dharm.text.schema import Schema

_MOST_KEYS = 1000  # of the outer object, that are looked at to find its shape

# The outer object, in which each list and object has only its first entry.
Outline = dict[str, Any]


def read(file: InputFile, schema: Schema) -> Iterator[Record]:
    for number, text in enumerate(_objects(file, schema), 1):
        check_size(len(text), file, number, "record")
        yield Record(number, len(text), text)


def _objects(file: InputFile, schema: Schema) -> Iterator[str]:
    outline = _outline(file) if Scanner(file).peek() == "{" else None
    shaped = _shaped(file, outline, schema) if outline else None
    return shaped or _one_after_another(Scanner(file), schema)


def _outline(file: InputFile) -> Outline | None:
    """None where more follows the first object, which is then a record."""
    scanner, outline = Scanner(file), {}
    for key in islice(scanner.entries(), _MOST_KEYS):
        outline[str(key)] = _emptied(scanner.skip())
    return outline if len(outline) == _MOST_KEYS or not scanner.peek() else None


def _emptied(value: Any, depth: int = 3) -> Any:
    """Only the form is needed, and a thousand long values would fill the memory."""
    if isinstance(value, dict):
        entries = islice(value.items(), _MOST_KEYS if depth else 0)
        return {key: _emptied(inner, depth - 1) for key, inner in entries}
    return [_emptied(inner, depth - 1) for inner in value[:depth]] if type(value) is list else None


def _shaped(file: InputFile, outline: Outline, schema: Schema) -> Iterator[str] | None:
    """None where the object is itself the one record."""
    wanted, kinds = set(text_columns(schema)), set(map(type, outline.values()))

    def texts_in(record: Iterable[str]) -> int:
        return len(wanted.intersection(map(name_key, record)))

    is_split = all(isinstance(outline.get(key), list) for key in ("columns", "data"))
    if is_split and not any(isinstance(row, dict) for row in outline["data"]):
        return _split(file, outline)
    lists = [k for k, v in outline.items() if isinstance(v, list) and v and isinstance(v[0], dict)]
    if own := texts_in(outline.keys() - lists):
        if kinds in ({dict}, {list}):
            return _by_column(file, outline, schema)
        lists = [key for key in lists if texts_in(outline[key][0]) >= own]
        is_record = own == len(wanted) and schema.id_key in map(name_key, outline)
        if is_record or not lists:
            return None
        message = f"{file}: reading the records in {lists[0]!r}, not the text beside them"
        file.notes.warn("text beside their records", message)
    if lists := [key for key in lists if texts_in(outline[key][0])] or lists:
        return _wrapped(file, lists, schema)
    if kinds == {dict} and (any(map(str.isdecimal, outline)) or _holds_text(file, wanted)):
        return _by_index(file)
    return _by_column(file, outline, schema) if kinds in ({dict}, {list}) else None


def _holds_text(file: InputFile, wanted: set[str]) -> bool:
    scanner = Scanner(file)
    next(scanner.entries())
    for key in islice(scanner.entries(), _MOST_KEYS):
        if name_key(str(key)) in wanted:
            return True
        scanner.take()
    return False


def _one_after_another(scanner: Scanner, schema: Schema) -> Iterator[str]:
    """Lists of records and single records, as `jq` and `cat` give them."""
    while opening := scanner.peek():
        if opening == "[":
            yield from _listed(scanner, schema)
        elif opening == "{":
            yield scanner.take()[1]
        else:
            raise scanner.fault('this is not valid JSON; expected records, as in [{"text": "..."}]')


def _listed(scanner: Scanner, schema: Schema) -> Iterator[str]:
    """A record may also be a bare text, or a list of cells whose columns have numbers."""
    main = schema.fields[0].columns[0]
    for _ in scanner.entries():
        if scanner.peek() == "[":
            cells = _cells(scanner)
            yield _joined(map(str, range(1, len(cells) + 1)), cells)
        else:
            value, text = scanner.take()
            yield text if isinstance(value, dict) else _joined([main], [text])


def _cells(scanner: Scanner) -> list[str]:
    cells, size = [], 0
    for _ in scanner.entries():
        cells.append(scanner.take()[1])
        scanner.check_size(size := size + len(cells[-1]) + 32)
    return cells


def _wrapped(file: InputFile, keys: list[str], schema: Schema) -> Iterator[str]:
    if len(keys) > 1:
        raise InputError(
            f"{file} holds several lists of records ({', '.join(map(repr, keys[:10]))}); "
            "save the one to be read as a file of its own"
        )
    return _listed(_at(file, keys[0]), schema)


def _by_column(file: InputFile, outline: Outline, schema: Schema) -> Iterator[str]:
    """pandas' default, {"text": {"0": ...}}, or {"text": [...]}. Each column has its own reader."""
    names = columns_to_read(list(outline), schema)
    unread = [name for name in outline if name not in names]
    columns = [_entries_of(_at(file, name)) for name in names]
    for row, entries in enumerate(zip_longest(*columns)):
        if None in entries or len({key for key, _ in entries}) > 1:
            raise InputError(
                f"{file}, record {row + 1}: the columns {', '.join(map(repr, names))} do not have "
                "the same rows; write a list of objects instead, one for each document"
            )
        cells = [text for _, text in entries]
        yield _with_index(
            _joined(names + unread, cells + ["null"] * len(unread)), entries[0][0], row
        )
        unread = []  # The first record has named them.


def _by_index(file: InputFile) -> Iterator[str]:
    """Records by their ids: {"a": {"text": ...}}."""
    scanner = Scanner(file)
    for row, key in enumerate(scanner.entries()):
        if scanner.peek() != "{":
            raise scanner.fault("expected an object like those before it")
        yield _with_index(scanner.take()[1], key, row)
    if scanner.peek():
        raise scanner.fault("this is not valid JSON: there is more after its end")


def _split(file: InputFile, outline: Outline) -> Iterator[str]:
    """pandas' orient="split": the names of the columns, the index, and rows of cells."""
    names = list(map(str, _at(file, "columns").take()[0]))
    keys = _at(file, "index") if isinstance(outline.get("index"), list) else None
    index = (keys.take()[0] for _ in keys.entries()) if keys else iter(())
    scanner = _at(file, "data")
    for row, _ in enumerate(scanner.entries()):
        if scanner.peek() != "[" or len(cells := _cells(scanner)) != len(names):
            raise scanner.fault(f"record {row + 1} is not a list of {len(names)} cells")
        key = next(index, None)
        yield _with_index(_joined(names, cells), key if isinstance(key, str) else None, row)


def _at(file: InputFile, key: str) -> Scanner:
    """A scanner that stands before a value of the outer object."""
    scanner = Scanner(file)
    for found in scanner.entries():
        if found == key:
            return scanner
        scanner.skip()
    raise file.changed()


def _entries_of(scanner: Scanner) -> Iterator[tuple[str | None, str]]:
    return ((key, scanner.take()[1]) for key in scanner.entries())


def _joined(names: Iterable[str], cells: Sequence[str]) -> str:
    pairs = (f"{json.dumps(name)}:{cell}" for name, cell in zip(names, cells, strict=True))
    return "{" + ",".join(pairs) + "}"


def _with_index(record: str, key: str | None, row: int) -> str:
    """An index that is not the row's number is its id. The record's own id comes later and wins."""
    if key is None or key == str(row):
        return record
    rest = record[1:].lstrip()
    return f'{{"ID":{json.dumps(key)}{"" if rest == "}" else ","}{rest}'
