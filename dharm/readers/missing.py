"""The message for a column that a table lacks, with the option that would most likely mend it."""

import os
import shlex
from collections import Counter
from collections.abc import Sequence

from dharm.errors import InputError
from dharm.options import suggest
from dharm.readers.files import InputFile
from dharm.readers.records import Values, text_columns
from dharm.text.schema import Schema

_MOST_NAMES = 30


def missing_column(
    file: InputFile,
    key: str,
    found: Sequence[str],
    schema: Schema,
    sample: Sequence[Values] = (),
    may_lack_header: bool = False,
) -> InputError:
    """`sample` holds some of the first records, by the names in `found`."""
    if not (schema.word_fields and key in text_columns(schema)):
        return InputError(f"{file} has no column {key!r}; {suggest(key, _shown(found))}")
    best = _wordiest(sample)
    if may_lack_header and best in found and _looks_like_data(found):
        return InputError(
            f"{file} has no column {key!r}, and seems to have no header: it begins with "
            f"{_listed(found)}. Choose the text by number: --text {found.index(best) + 1}"
        )
    guess = suggest(key, _shown(found))
    message = f"{file} has no column {key!r}; choose from: {_listed(found)}"
    message += f"; {guess}" if guess.endswith("?") else "."
    if best is not None:
        return InputError(f"{message} The most text is in {best!r}: pass --text {_quoted(best)}")
    numbers = ", or by number (--text 2) without a header" if may_lack_header else ""
    return InputError(f"{message} Name the text with --text{numbers}")


def _shown(names: Sequence[str]) -> list[str]:
    return [name if len(name) <= 40 else name[:39] + "…" for name in names if name]


def _listed(names: Sequence[str]) -> str:
    printable = (n if n.isprintable() else repr(n) for n in _shown(names[:_MOST_NAMES]))
    return ", ".join(printable) + (", …" if len(names) > _MOST_NAMES else "")


def _wordiest(sample: Sequence[Values]) -> str | None:
    """By letters, of which those of an address do not count."""
    letters: Counter[str] = Counter()
    for values in sample:
        for name, value in values.items():
            parts = value[:1000] if isinstance(value, list) else [value]
            texts = (part[:2000] for part in parts if isinstance(part, str))
            words = (word for text in texts for word in text.split() if "://" not in word)
            letters[name] += sum(map(str.isalpha, "".join(words))) if name else 0
    return next((name for name, count in letters.most_common(1) if count), None)


def _looks_like_data(cells: Sequence[str]) -> bool:
    """A survey's questions are long too, but a header rarely begins with a number."""
    is_prose = any(len(cell.split()) > 12 and "?" not in cell for cell in cells)
    return is_prose or cells[0].lstrip("+-").replace(".", "", 1).isdecimal()


def _quoted(name: str) -> str:
    """As a shell takes it."""
    quoted = shlex.quote(name)
    return quoted if os.name != "nt" or quoted == name else '"' + name.replace('"', '""') + '"'
