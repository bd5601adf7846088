"""Labels and tags: kept as they were spelt, and merged where only the spelling differs."""

import re
import unicodedata

import pyarrow as pa

_WHOLE_NUMBER = re.compile(r"(-?\d+)\.0+")


def tidy_label(text: str) -> str:
    """The spelling that is stored: single spaces, composed accents, and `3` for `3.0`."""
    text = " ".join(text.split())
    if whole := _WHOLE_NUMBER.fullmatch(text):
        return whole[1]
    return unicodedata.normalize("NFC", text)


def label_key(text: str) -> str:
    """Two labels are one if they have the same key, as `Sport` and `sport ` do."""
    return tidy_label(unicodedata.normalize("NFKC", text).casefold().replace("’", "'"))


def label_keys(labels: pa.Array) -> pa.Array:
    return pa.array(map(label_key, labels.to_pylist()), pa.string())
