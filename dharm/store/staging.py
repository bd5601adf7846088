"""Recognise a store by its root group, and make one appear whole or not at all.

A local store is built in a draft beside it and renamed. An object store cannot rename, so
there the content goes under a fresh prefix, and the root group, written last, points at it.
"""

import contextlib
import json
import os
import re
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from dharm.errors import DharmError, InputError
from dharm.readers.access import check_bucket
from dharm.store import locations
from dharm.store.exclusive import create_json
from dharm.store.locations import Location, is_local, join, locate
from dharm.system import drafts, permissions

# The newest layout of each kind of store that this release reads, and the one that it writes.
FORMATS = {"corpus": 2, "model": 2, "checkpoint": 2, "codes": 1, "index": 2, "home": 2}
_MADE_BY = {"corpus": "dharm ingest", "model": "dharm train", "home": "dharm run"}
IDLE_SECONDS = 3600.0  # Without locks, a writer that has been silent so long is taken for dead.


def kind_of(location: Location) -> str | None:
    """Which key of FORMATS the store at `location` is. None where there is no dharm store."""
    return _root_attributes(locate(location)).get("kind")


def open_store(location: Location, kind: str) -> str:
    """Check that `location` is a readable store of this kind, and return where its content is."""
    location = locate(location)
    attributes = _root_attributes(location)
    if not attributes:
        check_bucket(location)
        found = "is not a dharm" if locations.names_in(location) else "holds no"
        maker = f"; `{_MADE_BY[kind]}` makes one" if kind in _MADE_BY else ""
        raise InputError(f"{location} {found} {kind}: check the path{maker}")
    if attributes["kind"] != kind:
        raise InputError(
            f"{location} is a {attributes['kind']}, but a {kind} is needed here; "
            "check the order of the arguments"
        )
    if attributes["format"] > FORMATS[kind]:
        raise InputError(
            f"{location} has {kind} format {attributes['format']}, and this dharm reads formats "
            f"up to {FORMATS[kind]}; upgrade dharm"
        )
    return join(location, attributes.get("content", ""))


def raise_format(location: str) -> None:
    """Mark a store that changes in place as of today's format, before it first gets that layout.

    Today's reader takes either layout, and an earlier one then refuses the store clearly.
    """
    attributes = _root_attributes(location)
    if attributes["format"] < (today := FORMATS[attributes["kind"]]):
        text = _group_metadata(attributes | {"format": today})
        locations.replace_file(join(location, "zarr.json"), text.encode(), synced=True)


def check_output(location: Location, kind: str, overwrite: bool = False) -> None:
    """Refuse a place where a new store would destroy something that it may not."""
    location = locate(location)
    check_bucket(location)  # Some servers would make a bucket out of a typing error.
    found = kind_of(location)
    if found == kind and not overwrite:
        raise InputError(f"{location} already holds a {kind}; pass --overwrite to replace it")
    if found == kind and is_local(location) and not os.access(location, os.W_OK):
        raise InputError(f"{location} is write-protected; change that, or choose another output")
    if found != kind and (found or _foreign_names(location)):
        what = f"holds a {found}" if found else f"exists and is not a dharm {kind}"
        raise InputError(
            f"{location} {what}; --overwrite only replaces a {kind}, so choose another output"
        )


def check_idle(location: Location) -> None:
    """Refuse an output that another run is known to be writing."""
    location = locate(location)
    if is_local(location) and drafts.is_being_written(Path(location)):
        raise InputError(f"another run is writing {location}; wait, or choose another output")


@contextlib.contextmanager
def staged(location: Location, kind: str, overwrite: bool = False) -> Iterator[str]:
    """Give a place to write groups under, which becomes the store if the block ends well.

    `open_store` later returns the same tree. Its root group is not the caller's to write.
    """
    location = locate(location)
    check_output(location, kind, overwrite)
    with scratch_beside(location, kind) as stage:
        yield stage
        check_output(location, kind, overwrite)
        with locations.storage_errors(location, "write"):
            publish = _publish_local if is_local(location) else _publish_objects
            publish(stage, location, kind, overwrite)


@contextlib.contextmanager
def scratch_beside(location: Location, kind: str) -> Iterator[str]:
    """An empty store that workers can see, and that goes when the block ends unless published."""
    location = locate(location)
    with (_local_stage if is_local(location) else _object_stage)(location) as stage:
        _write_root(stage, kind)
        yield stage


@contextlib.contextmanager
def _local_stage(location: str) -> Iterator[str]:
    target = Path(location)
    with contextlib.ExitStack() as stack:
        with locations.storage_errors(location, "write"):
            folder = stack.enter_context(drafts.draft_of(target, mode=0o777))
            permissions.shield(folder.parent, target)
        yield str(folder / target.name)


@contextlib.contextmanager
def _object_stage(location: str) -> Iterator[str]:
    _remove_abandoned_stages(location)
    published = _root_attributes(location).get("content")
    generation = f"{_generation(published) + 1:x}" if published else ""
    stage = join(location, f"content-{locations.fresh_name()}{generation}")
    try:
        yield stage
    finally:
        if not _is_published(stage, location):
            locations.remove(stage)


def _generation(content: str) -> int:
    """How many stores had stood at a place when the content of this name was begun."""
    return int(content.removeprefix("content-")[len(locations.fresh_name()) :] or "0", 16)


def remove_leftovers(location: str) -> None:
    """Remove what killed runs have left of earlier or unfinished states of one store."""
    if is_local(location):
        for draft in drafts.clear_abandoned(Path(location).parent, IDLE_SECONDS):
            locations.remove_surely(str(draft))
        return
    names, published = locations.names_in(location), _root_attributes(location).get("content")
    for name in names:
        if name != published and re.fullmatch(r"content-[0-9a-f]+", name):
            is_past = published and _generation(name) < max(_generation(published), 1)
            if is_past or locations.idle_seconds(join(location, name)) > IDLE_SECONDS:
                locations.remove_surely(join(location, name))
        elif published and name not in (published, "zarr.json", "names"):
            locations.remove_surely(join(location, name))  # It was copied here from a disk.


def _remove_abandoned_stages(location: str) -> None:
    """Remove what killed runs have left on an object store, where only age can tell."""
    for name in locations.names_in(location):
        stage = join(location, name)
        if not re.fullmatch(r"content-[0-9a-f]+", name) or _is_published(stage, location):
            continue
        system, root = locations.file_system(join(stage, "zarr.json"))
        with (
            contextlib.suppress(DharmError, NotImplementedError),
            locations.storage_errors(stage, "read"),
        ):
            if time.time() - system.modified(root).timestamp() > drafts.ABANDONED_SECONDS:
                locations.remove(stage)


def create_in_place(location: str, kind: str) -> None:
    """Make an empty store that will grow, unless it is there. Several runs may do so at once."""
    check_bucket(location)
    found = [name for name in locations.names_in(location) if not name.startswith(".")]
    if found and kind_of(location) != kind:
        raise InputError(f"{location} exists and is not a dharm {kind}; choose another place")
    _write_root(location, kind)


def create_group(location: str) -> None:
    """Make an empty zarr group, to hold other groups."""
    _ensure_group(location, {})


def check_in_sight(content: str, group: str, kind: str) -> None:
    """Raise unless this worker sees a group that the driver has made for it to write into."""
    if locations.read_file(join(content, group, "zarr.json")) is None:
        raise InputError(
            f"a worker does not see {content}, where the {kind} is being written; "
            "choose a place that all workers share, such as a network folder or an s3:// URL"
        )


def _write_root(location: str, kind: str) -> None:
    _ensure_group(location, {"kind": kind, "format": FORMATS[kind]})


def _ensure_group(location: str, attributes: dict[str, Any]) -> None:
    """Make a group unless it exists, and refuse a server that ignores conditional writes."""
    created = _write_new(location, attributes)
    if created and not is_local(location) and _write_new(location, attributes):
        raise InputError(
            f"{location}: this server ignores conditional writes (If-None-Match), so runs could "
            "undo each other's changes; upgrade it, or choose another place"
        )


def _write_new(location: str, attributes: dict[str, Any]) -> bool:
    return create_json(join(location, "zarr.json"), _group_metadata(attributes))


def _group_metadata(attributes: dict[str, Any]) -> str:
    return json.dumps({"zarr_format": 3, "node_type": "group", "attributes": attributes}, indent=2)


def _root_attributes(location: str) -> dict[str, Any]:
    if is_local(location):
        with locations.storage_errors(location, "read"):
            drafts.finish_publishing(Path(location))
    content = locations.read_file(join(location, "zarr.json"))
    try:
        attributes = json.loads(content or b"")["attributes"]
        ours = attributes["kind"] in FORMATS and isinstance(attributes["format"], int)
    except (ValueError, KeyError, TypeError):
        return {}
    return attributes if ours else {}


def _foreign_names(location: str) -> list[str]:
    """What lies at a place, but for the unpublished content of a run on an object store."""
    names = locations.names_in(location)
    return names if is_local(location) else [n for n in names if not n.startswith("content-")]


def _is_published(stage: str, location: str) -> bool:
    """Whether the root group points at `stage`: an error may come just after the last write."""
    return join(location, _root_attributes(location).get("content", "")) == stage


def _publish_local(stage: str, location: str, kind: str, overwrite: bool) -> None:
    permissions.inherit_tree(Path(stage), Path(location), "zarr.json")
    locations.sync_tree(stage)
    # This fails, and harms nothing, if another run has filled the place meanwhile.
    drafts.publish(Path(stage).parent, replace=overwrite and kind_of(location) is not None)
    locations.sync(Path(location).parent)


def _publish_objects(stage: str, location: str, kind: str, overwrite: bool) -> None:
    content = stage.rsplit("/", 1)[1]
    attributes = {"kind": kind, "format": FORMATS[kind], "content": content}
    old = _root_attributes(location) if overwrite else {}
    if not old:
        if not _write_new(location, attributes):
            raise InputError(f"{location}: another run has just written a store here")
        return
    stale = [old["content"]] if "content" in old else _foreign_names(location)
    locations.replace_file(join(location, "zarr.json"), _group_metadata(attributes).encode())
    for name in stale:
        if name != "zarr.json":
            locations.remove(join(location, name))
