"""A trained model as a zarr store. docs/formats.md describes the layout."""

import dataclasses
from typing import Any

import numpy as np

from dharm.errors import InputError
from dharm.kernels.rows import SparseRows, widen
from dharm.model import sparse
from dharm.model.blocks import KINDS
from dharm.model.layout import Layout
from dharm.model.prediction import Classifier
from dharm.model.readout import Axes
from dharm.model.share_sums import Cells, ShareSums
from dharm.model.trained import TopicModel
from dharm.store import numbered
from dharm.store.arrays import read_arrays, write_arrays
from dharm.store.corpus import open_corpus
from dharm.store.home import Home, Ledger
from dharm.store.locations import Location, join, locate
from dharm.store.staging import kind_of, open_store, staged
from dharm.text.features import Features, Lexicon
from dharm.text.schema import Schema

_GROUP = "parameters"
_REMEDY = "restore it from a copy, or train the model again"
# The stored name of each field of `Axes`.
_AXES = {
    "code_directions": "code_directions",
    "code_offset": "code_offset",
    "member_whitening": "share_whitening",
    "member_directions": "share_directions",
}
_OCCURRENCE = ("occurrence_indptr", "occurrence_indices", "occurrence_data")
_CELLS = ("cells", "totals")  # The fields of `ShareSums` that hold arrays.
_CLASSIFIER = [field.name for field in dataclasses.fields(Classifier)]


def save_model(model: TopicModel, location: Location, overwrite: bool = False) -> None:
    with staged(location, "model", overwrite) as content:
        write_model(model, content)


def write_model(model: TopicModel, content: str) -> None:
    """Write into a store that is being staged."""
    units, clusters = model.layout.units, model.ungrouped()
    arrays: dict[str, Any] = {
        "weights": model.table[:, :units],
        "potentials": model.table[:, units],
        "frequency": model.layout.frequency(),
        **dict(zip(_OCCURRENCE, sparse.as_rows(clusters.occurrence), strict=True)),
        "members": clusters.members,
        "sizes": clusters.sizes,
        "boilerplate": model.boilerplate,
    }
    if clusters.stability is not None:
        arrays["stability"] = clusters.stability
    if model.word_languages is not None:
        arrays["word_languages"] = model.word_languages
    if model.clusters:
        arrays |= {"owners": model.grouping.owners, "edited": model.grouping.edited.astype("u1")}
    if model.encoder is not None:
        arrays["encoder"] = model.encoder[:, :units]
        arrays |= {stored: getattr(model.axes, name) for name, stored in _AXES.items()}
    for b, classifier in model.classifiers.items():
        arrays |= {f"{name}{b}": x for name, x in vars(classifier).items() if x is not None}
    for part in _CELLS if model.share_sums else ():
        cells = getattr(model.share_sums, part)._asdict()
        arrays |= {f"{part}_{name}": column for name, column in cells.items()}
    arrays |= {f"terms{b}": lexicon.terms for b, lexicon in enumerate(model.features.lexicons)}
    write_arrays(join(content, _GROUP), arrays, _describe(model))


def _describe(model: TopicModel) -> dict[str, Any]:
    blocks = [
        block.description() | {"field": lexicon.kind, "unit": lexicon.unit}
        for block, lexicon in zip(model.layout.blocks, model.features.lexicons, strict=True)
    ]
    sums = model.share_sums and {k: v for k, v in vars(model.share_sums).items() if k not in _CELLS}
    return {
        "version": model.version,
        "topics": model.topics,
        "encoder_scale": model.encoder_scale,
        "proportional": model.proportional,
        "scaled": model.layout.scaled,
        "weighting": model.features.weighting,
        "blocks": blocks,
        "schema": model.schema.to_json(),
        "settings": model.settings,
        "record": model.record,
        "names": model.names,
        "examples": model.examples,
        "share_sums": sums,
    }


def load_model(location: Location) -> TopicModel:
    """A job's home stands for its live version. No version quotes a document since deleted."""
    if kind_of(location) == "home":
        home = Home.open(location)
        return load_version(home, home.ledger())
    try:
        model = _read_model(content := open_store(location, "model"))
    except InputError:  # An erasure may just have put another store in its place.
        model = _read_model(content := open_store(location, "model"))
    _, state = numbered.read_newest(join(content, "names"))
    model = model.renamed(state["names"]) if state else model
    if owner := _home_of_version(location):
        return model.without_examples(open_corpus(owner).deleted_ids())
    return model


def _home_of_version(location: Location) -> str | None:
    above, _, _ = locate(location).rpartition("/")
    home = above.removesuffix("/versions")
    return home if home != above and kind_of(home or "/") == "home" else None


def load_version(home: Home, ledger: Ledger, version: int | None = None) -> TopicModel:
    return load_model(home.model_of(ledger, version)).renamed(ledger.names)


def store_name(location: Location, key: str, name: str, words: list[str]) -> None:
    """Beside the model's parameters, or in a home's ledger. `key` is a `TopicModel.topic_key`."""
    if kind_of(location) == "home":

        def edit(ledger: Ledger) -> None:
            ledger.names[key], ledger.named_for[key] = name, words

        Home.open(location).change(edit)
        return
    if _home_of_version(location):
        raise InputError(
            f"{location} is a version, which never changes; name the topic in its home"
        )
    folder = join(open_store(location, "model"), "names")
    while True:
        number, state = numbered.read_newest(folder)
        if numbered.create(folder, number + 1, {"names": {**state.get("names", {}), key: name}}):
            return


def read_record(location: Location) -> dict[str, Any]:
    """A model's `record`, without its arrays."""
    return dict(_read_attributes(location)["record"])


def read_example_ids(location: Location) -> set[str]:
    """Of the documents that a model was stored with."""
    return {one["id"] for some in _read_attributes(location).get("examples", []) for one in some}


def _read_attributes(location: Location) -> dict[str, Any]:
    return read_arrays(join(open_store(location, "model"), _GROUP), (), remedy=_REMEDY)[1]


def stored_settings(stored: dict[str, Any]) -> dict[str, Any]:
    """In format 1 there was a hidden unit for each topic, and no matching."""
    return {"units": stored["topics"], "matching": 0.0} | stored


def _read_model(content: str) -> TopicModel:
    arrays, facts = read_arrays(join(content, _GROUP), remedy=_REMEDY)
    layout = _layout(arrays, facts)
    lexicons = tuple(
        Lexicon(block["name"], block["field"], arrays[f"terms{b}"], block["unit"])
        for b, block in enumerate(facts["blocks"])
    )
    table = widen(arrays.pop("weights"), layout.width)
    table[:, layout.units] = arrays["potentials"]
    fitted = "encoder" in arrays
    model = TopicModel(
        schema=Schema.from_json(facts["schema"]),
        features=Features(lexicons, facts["weighting"], layout.wing),
        layout=layout,
        table=table,
        encoder=widen(arrays.pop("encoder"), layout.width) if fitted else None,
        axes=Axes(*(arrays[name] for name in _AXES.values())) if fitted else None,
        occurrence=_occurrence(arrays),
        members=arrays.get("members", arrays["sizes"]),
        sizes=arrays["sizes"],
        stability=arrays.get("stability"),
        word_languages=arrays.get("word_languages"),
        proportional=facts.get("proportional", False),
        boilerplate=arrays.get("boilerplate", np.zeros(layout.states, np.float32)),
        settings=stored_settings(facts["settings"]),
        record=facts["record"],
        encoder_scale=facts.get("encoder_scale"),
        version=facts["version"],
        names={int(k): name for k, name in facts.get("names", {}).items()},
        classifiers={
            b: Classifier(*(arrays.get(f"{name}{b}") for name in _CLASSIFIER))
            for b in layout.attributes
        },
    )
    if "owners" in arrays:
        model = model.grouped(arrays["owners"], arrays["edited"] > 0)
    sums = _share_sums(arrays, facts["share_sums"]) if facts.get("share_sums") else None
    return dataclasses.replace(model, examples=facts.get("examples", []), share_sums=sums)


def _occurrence(arrays: dict[str, Any]) -> sparse.Sparse:
    if "occurrence" in arrays:  # Format 1 has it dense.
        return sparse.Sparse(np.maximum(arrays.pop("occurrence"), 0))
    rows = SparseRows(*(arrays[name] for name in _OCCURRENCE))
    return sparse.as_matrix(rows, len(arrays["sizes"]))


def _share_sums(arrays: dict[str, Any], facts: dict[str, Any]) -> ShareSums:
    cells = {part: Cells(*(arrays[f"{part}_{name}"] for name in Cells._fields)) for part in _CELLS}
    return ShareSums(**facts, cells=cells["cells"], totals=cells["totals"])


def _layout(arrays: dict[str, Any], facts: dict[str, Any]) -> Layout:
    frequency = arrays["frequency"]
    blocks = tuple(KINDS[block["kind"]].described(block, frequency) for block in facts["blocks"])
    return Layout(blocks, arrays["weights"].shape[1], facts["scaled"])
