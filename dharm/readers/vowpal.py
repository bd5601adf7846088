"""Vowpal Wabbit's lines, `label 'id |modality word:2`, and BigARTM's, `id word |modality word`."""

import re

import numpy as np

from dharm.options import name_key
from dharm.readers.bags import checked_counts, is_number, named_bag
from dharm.readers.records import FILE_NAME, LABEL, BadValue, Bag, Values
from dharm.readers.tool_lines import labels_in

MAIN = "text"  # the field of words that stand in no modality
_BAR = re.compile(r"\|(\S*)")
_TRANSACTION = re.compile(r"(?<!\S)\|\|")


def parse_named(line: str) -> Values:
    """BigARTM's dialect: the line begins with an id."""
    head, *parts = _parts(line)
    name, *words = head.split() or [""]
    return {FILE_NAME: name, **_bags(["", " ".join(words), *parts] if words else parts)}


def parse_labelled(line: str) -> Values:
    """Vowpal Wabbit's own: a label, weights that are ignored, and an id that touches the bar."""
    head, *parts = _parts(line)
    if not parts:
        raise BadValue("there is no | before the words; the file may be cut off")
    numbers, tag = split_head(head)
    label = numbers[0] if numbers else ""
    return {FILE_NAME: tag, LABEL: labels_in(label), **_bags(parts)}


def split_head(head: str) -> tuple[list[str], str]:
    """What comes before the first bar: a label with its weights, and the id."""
    tokens = head.split()
    if tokens and (tokens[-1].startswith("'") or not head[-1].isspace()):
        return tokens[:-1], tokens[-1].removeprefix("'")
    return tokens, ""


def modalities(line: str, labelled: bool) -> list[str]:
    """The keys that a line gives words for, found without reading the words."""
    head, *parts = _parts(line)
    has_main = not labelled and len(head.split(None, 1)) > 1
    pairs = zip(parts[::2], parts[1::2], strict=True)
    return [MAIN] * has_main + [_modality(name)[0] for name, words in pairs if words.strip()]


def _parts(line: str) -> list[str]:
    """The head, and then by turns a modality and its words."""
    if "||" in line and _TRANSACTION.search(line):
        raise BadValue(
            "this is one of BigARTM's transaction files (||), which dharm does not read; "
            "write each document's words under plain |modality names"
        )
    return _BAR.split(line)


def _modality(name: str) -> tuple[str, float]:
    """Its key, and the factor of its counts, as in |title:2."""
    bare, colon, factor = name.rpartition(":")
    if not (colon and is_number(factor)):
        bare, factor = name, "1"
    key = name_key(bare.removeprefix("@"))
    return MAIN if key in ("", "default_class") else key, float(factor)


def _bags(parts: list[str]) -> dict[str, Bag]:
    found: dict[str, list[Bag]] = {}
    for name, words in zip(parts[::2], parts[1::2], strict=True):
        key, factor = _modality(name)
        bag = named_bag(words.split())
        scaled = bag.counts * checked_counts(np.array([factor]))
        found.setdefault(key, []).append(Bag(bag.terms, checked_counts(scaled)))
    return {
        key: Bag([t for bag in bags for t in bag.terms], np.concatenate([b.counts for b in bags]))
        for key, bags in found.items()
    }
