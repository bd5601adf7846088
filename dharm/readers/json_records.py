"""JSON Lines, and JSON files: a list of records, an object around one, or a table from pandas."""

import json
from collections.abc import Iterator
from itertools import islice, zip_longest
from typing import Any

from dharm.errors import InputError
from dharm.readers.files import InputFile
from dharm.readers.json_stream import DECODER, TOO_DEEP, JsonStream
from dharm.readers.rows import (
    Request,
    Rows,
    batches_of_objects,
    columns_at,
    names_text,
    rows_of_objects,
)
from dharm.text.schema import column_key

_MOST_KEYS = 1000  # of the outer object, that are looked at to find its shape

Object = dict[str, Any]
Sized = tuple[Object, int]  # with its length in characters
KeyPath = tuple[str, ...]  # of the keys that lead to a nested value


def read_jsonl(file: InputFile, request: Request) -> Iterator[Rows]:
    lines = file.filled_lines()
    return batches_of_objects((n, len(line), _parsed(file, n, line)) for n, line in lines)


def read_json(file: InputFile, request: Request) -> Iterator[Rows]:
    shaped = _shaped(file, form, request) if (form := _outer_form(file)) else None
    objects = enumerate(shaped or _one_after_another(JsonStream(file), request), 1)
    yield from batches_of_objects((n, size, one) for n, (one, size) in objects)


def _parsed(file: InputFile, number: int, line: str) -> Object:
    try:
        if isinstance(record := DECODER.decode(line), dict):
            return record
        cause = "this is not a JSON object"
    except RecursionError:
        raise file.refusal(number, TOO_DEEP) from None
    except json.JSONDecodeError as error:
        place = f"{error.msg.removesuffix(' at')} at column {error.colno}"
        cause = f"this is not valid JSON ({place}); the line may be cut off"
    advice = 'Each line must hold one whole object, such as {"text": "..."}'
    if line.lstrip()[0] == "[" or line.strip() == "{":
        advice += "; --format json reads a list, or JSON on several lines"
    raise file.refusal(number, f"{cause}. {advice}")


def _has_id(record: Object, request: Request) -> bool:
    return request.schema.id_key in map(column_key, record)


def _is_records(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def _texts_in(record: Object, request: Request) -> int:
    """How many of the columns of text it has."""
    rows = rows_of_objects((), [record])
    found = (
        columns_at(rows, key, not request.schema.word_fields) for key in request.schema.content_keys
    )
    return sum(bool(columns) and not _is_records(columns[0][0]) for columns in found)


def _lists_in(record: Object, request: Request, texts: int, depth: int = 2) -> list[KeyPath]:
    """Where it has lists of records with at least so many of the columns of text."""
    paths: list[KeyPath] = []
    for key, value in record.items():
        if _is_records(value) and _texts_in(value[0], request) >= texts:
            paths.append((key,))
        elif isinstance(value, dict) and depth:
            paths += [(key, *path) for path in _lists_in(value, request, texts, depth - 1)]
    return paths


def _outer_form(file: InputFile) -> Object | None:
    """The form of the object that the file is, if it is one."""
    if (stream := JsonStream(file)).peek() != "{":
        return None
    form = {key: stream.form() for key in islice(stream.entries(), _MOST_KEYS)}
    return form if len(form) == _MOST_KEYS or not stream.peek() else None


def _shaped(file: InputFile, form: Object, request: Request) -> Iterator[Sized] | None:
    """None where the object is itself the one record."""
    is_split = all(isinstance(form.get(key), list) for key in ("columns", "data"))
    if is_split and not _is_records(form["data"]):
        return _split(file, isinstance(form.get("index"), list))
    kinds, own = set(map(type, form.values())), _texts_in(form, request)
    is_table = kinds in ({dict}, {list})
    if own and is_table and names_text(request.schema, form):
        return _by_column(file, list(form), request)
    is_indexed = kinds == {dict} and not own
    if is_indexed and (any(map(str.isdecimal, form)) or _texts_in(form[next(iter(form))], request)):
        return _by_index(file)
    paths = _lists_in(form, request, max(own, 1))
    if own and (not paths or (own == len(request.schema.content_keys) and _has_id(form, request))):
        return None
    paths = paths or [(key,) for key, value in form.items() if _is_records(value)]
    if len(paths) > 1:
        names = ", ".join(repr(".".join(path)) for path in paths[:10])
        raise InputError(
            f"{file} holds several lists of records ({names}); "
            "save the one to be read as a file of its own"
        )
    if own:
        message = f"{file}: reading the records in {paths[0][-1]!r}, not the text beside them"
        file.notes.add("text beside their records", message)
    if paths:
        return _listed(JsonStream(file, *paths[0]), request)
    return _by_column(file, list(form), request) if is_table else None


def _one_after_another(stream: JsonStream, request: Request) -> Iterator[Sized]:
    """Lists of records and single records, as `jq` and `cat` give them."""
    while opening := stream.peek():
        if opening == "[":
            yield from _listed(stream, request)
        elif opening == "{":
            yield stream.take(), stream.size
        else:
            raise stream.fault('this is not valid JSON; expected records, as in [{"text": "..."}]')


def _listed(stream: JsonStream, request: Request) -> Iterator[Sized]:
    """A record may also be a bare text, or a list of cells whose columns have numbers."""
    for _, value in stream.items():
        if isinstance(value, list):
            value = {str(number): cell for number, cell in enumerate(value[:_MOST_KEYS], 1)}
        yield value if isinstance(value, dict) else {request.keys[0]: value}, stream.size


def _by_column(file: InputFile, names: list[str], request: Request) -> Iterator[Sized]:
    """pandas' default, {"text": {"0": ...}}, or {"text": [...]}. Each column has its own stream."""
    streams = {name: JsonStream(file, name) for name in request.to_read(names)}
    for row, entries in enumerate(zip_longest(*map(JsonStream.items, streams.values()))):
        if None in entries or len({key for key, _ in entries}) > 1:
            raise file.refusal(
                row + 1,
                f"the columns {', '.join(map(repr, streams))} do not have the same rows; "
                "write a list of objects instead, one for each document",
            )
        keys, cells = zip(*entries, strict=True)
        record = dict.fromkeys(() if row else names) | dict(zip(streams, cells, strict=True))
        yield _with_index(record, keys[0], row), sum(one.size for one in streams.values())


def _by_index(file: InputFile) -> Iterator[Sized]:
    """Records by their ids: {"a": {"text": ...}}."""
    stream = JsonStream(file)
    for row, (key, record) in enumerate(stream.items()):
        if not isinstance(record, dict):
            raise stream.fault("expected an object like those before it")
        yield _with_index(record, key, row), stream.size
    if stream.peek():
        raise stream.fault("this is not valid JSON: there is more after its end")


def _split(file: InputFile, has_index: bool) -> Iterator[Sized]:
    """pandas' orient="split": the names of the columns, the index, and rows of cells."""
    names, stream = list(map(str, JsonStream(file, "columns").take())), JsonStream(file, "data")
    index = (key for _, key in (JsonStream(file, "index").items() if has_index else ()))
    for row, (_, cells) in enumerate(stream.items()):
        if not isinstance(cells, list) or len(cells) != len(names):
            raise stream.fault(f"record {row + 1} is not a list of {len(names)} cells")
        yield _with_index(dict(zip(names, cells, strict=True)), next(index, None), row), stream.size


def _with_index(record: Object, key: Any, row: int) -> Object:
    """An index that is not the row's number is its id, unless the record has one."""
    is_id = isinstance(key, str) and key != str(row) and "id" not in map(column_key, record)
    return {"id": key, **record} if is_id else record
