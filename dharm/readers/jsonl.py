"""JSON Lines: one object a line."""

import functools
import json

import msgspec

from dharm.options import name_key
from dharm.readers.records import BadValue, Values

# Numbers stay as they were written, so an id of 1e5 is not 100000.0. NaN is a missing value.
DECODER = json.JSONDecoder(
    parse_int=str, parse_float=str, parse_constant=lambda _: None, strict=False
)
# Twice as fast, for records with no number or object in them; it refuses all others.
_TEXTS_ONLY = msgspec.json.Decoder(dict[str, str | list[str] | bool | None])


def parse(line: str) -> Values:
    try:
        record = _TEXTS_ONLY.decode(line)
    except (msgspec.DecodeError, UnicodeError):
        record = _any_object(line)
    if (keys := _other_keys(tuple(record))) is None:
        return record
    values = dict(zip(keys, record.values(), strict=True))
    if len(values) < len(record):
        # Of "Text" and "text", the one that is spelt as its key counts.
        values.update({name: value for name, value in record.items() if name in values})
    return values


@functools.lru_cache(maxsize=64)
def _other_keys(names: tuple[str, ...]) -> tuple[str, ...] | None:
    """The keys of the names, unless those are their own keys."""
    keys = tuple(map(name_key, names))
    return None if keys == names else keys


def _any_object(line: str) -> Values:
    try:
        record = DECODER.decode(line)
    except RecursionError:
        raise BadValue("the JSON is nested too deeply; flatten it") from None
    except json.JSONDecodeError as error:
        raise BadValue(
            f"this is not valid JSON ({error.msg.removesuffix(' at')} at column {error.colno}); "
            f"the line may be cut off. {_advice(line)}"
        ) from None
    if not isinstance(record, dict):
        raise BadValue(f"this is not a JSON object. {_advice(line)}")
    return record


def _advice(line: str) -> str:
    advice = 'Each line must hold one whole object, such as {"text": "..."}'
    is_spread = line.lstrip()[0] == "[" or line.strip() == "{"
    return advice + ("; --format json reads a list, or JSON on several lines" if is_spread else "")
