"""From the paths, globs and folders that a user names to files of known formats, in order."""

import glob
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from dharm.errors import InputError, NoSuchFile
from dharm.readers.access import is_url, reading, url_system
from dharm.readers.companions import IDS_SUFFIX, WORDS_SUFFIX
from dharm.readers.copies import copy_of, needs_copy
from dharm.readers.files import InputFile, Notes, log
from dharm.readers.recognition import PLAIN, READABLE, by_name, counts_format, format_of, refined
from dharm.readers.settings import IngestSettings
from dharm.text.schema import Schema

# The folder that ids are relative to (None for a file that was named), and each file's size.
Listing = tuple[Path | None, dict[str, int]]

_OFFICE_LOCK = "~$"  # begins the name of a file that Excel keeps beside an open workbook
_ALWAYS_RECOGNISED = ("npz", "parquet", "xlsx", "json", "jsonl", "mtx", "uci")


def find_files(names: Sequence[str], settings: IngestSettings, schema: Schema) -> list[InputFile]:
    """Inputs stay in the order given; what a glob or a folder holds is sorted by path."""
    template = InputFile("", settings.format or "", encoding=settings.encoding, notes=Notes())
    template = replace(template, sheet=settings.sheet, ids_from=settings.ids_from)
    files, named = [], False
    for name in names:
        found, named = files_in(name, template)
        if named:
            found[0].check_start()
            files.append(replace(found[0], format=format_of(found[0], schema, bool(settings.text))))
        else:
            files += _kept(name, found, settings, schema)
    if settings.format is None and any(file.format == PLAIN for file in files):
        if schema.format and schema.format not in _ALWAYS_RECOGNISED:
            return [_as_stored(f, settings, schema) if f.format == PLAIN else f for f in files]
        if len(names) == 1 and named:
            return [replace(files[0], format="lines")]
        log.info("each text file is one document; --format lines makes each line one")
    return files


def _as_stored(file: InputFile, settings: IngestSettings, schema: Schema) -> InputFile:
    """A file that shows no format has the one that the corpus or the model was made with."""
    if not schema.format or schema.format == PLAIN:
        return file
    if schema.format != "lines":
        file.notes.warn(
            "no format of their own",
            f"reading {file} with --format {schema.format}, like the first input "
            "(--format lines reads it as plain text)",
        )
    stored = replace(settings, format=schema.format)
    return _settled(replace(file, format=schema.format), stored, schema)


def files_in(name: str, template: InputFile) -> tuple[list[InputFile], bool]:
    """The files that a name stands for, and whether it is the name of a file itself."""
    if needs_copy(name):
        copy = copy_of(name)
        own = Path(copy.name).name
        return [replace(template, path=copy.name, name=own, size=copy.size, copy=copy)], True
    name = name.removeprefix("file://")
    root, sizes = _list_url(name) if is_url(name) else _list_local(name)
    if not sizes and root is None:
        raise NoSuchFile(f"{name}: there is no such file or folder; check the path")
    template = replace(template, folder=str(Path.cwd()))
    files = [
        replace(template, path=path, name=_printable(path, root), size=sizes[path])
        for path in sorted(sizes, key=lambda path: Path(path).parts)
    ]
    return files, root is None


def _list_local(name: str) -> Listing:
    path = Path(name).expanduser()
    if path.is_file():
        return None, {str(path): path.stat().st_size}
    if path.exists() and not path.is_dir():
        raise InputError(
            f"{name} is a pipe or a device; pipe it to standard input, and give - instead"
        )
    matches = [path] if path.exists() else [*map(Path, glob.glob(str(path), recursive=True))]  # noqa: PTH207
    if not name or not matches:
        return None, {}
    root = path if path.is_dir() else Path(os.path.commonpath([one.parent for one in matches]))
    found = (file for one in matches for file in (_walk(one) if one.is_dir() else [one]))
    return root, {str(file): file.stat().st_size for file in found if file.is_file()}


def _list_url(url: str) -> Listing:
    system, path = url_system(url)
    with reading(url):
        if system.isfile(path):
            return None, {url: system.size(path)}
        matches = system.glob(path, detail=True) if glob.has_magic(path) else {path: {}}
        found: dict[str, Any] = {}
        for match, facts in matches.items():
            is_file = facts.get("type") == "file"
            found |= {match: facts} if is_file else _walk_url(system, match)
    if not found:
        return None, {}
    parents = [Path(system.unstrip_protocol(match)).parent for match in matches]
    root = Path(
        os.path.commonpath(parents) if glob.has_magic(path) else system.unstrip_protocol(path)
    )
    return root, {system.unstrip_protocol(name): facts["size"] for name, facts in found.items()}


def _walk_url(system: Any, folder: str) -> dict[str, Any]:
    found = system.find(folder, detail=True)
    stores = tuple(name.removesuffix("zarr.json") for name in found if name.endswith("/zarr.json"))
    return {
        name: facts
        for name, facts in found.items()
        if not (name.startswith(stores) or name.endswith("/"))
        and "/." not in name.rpartition("/")[0].removeprefix(folder.rstrip("/"))
    }


def _walk(folder: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename}: {error.strerror}") from error

    for parent, folders, names in os.walk(folder, onerror=refuse):
        if "zarr.json" in names:
            # A corpus or a model that was written beside its input.
            folders.clear()
            continue
        folders[:] = [name for name in folders if not name.startswith(".")]
        yield from (Path(parent, name) for name in names)


def _kept(
    name: str, files: list[InputFile], settings: IngestSettings, schema: Schema
) -> list[InputFile]:
    lists = {Path(path).resolve() for path in (settings.vocab, settings.stop_words) if path}
    known = (replace(f, format=f.format or by_name(f) or PLAIN) for f in files)
    kept = [file for file in known if _is_input(file, lists)]
    kept = _main_kind(kept if settings.format else _with_counts_found(kept))
    if len(kept) < len(files):
        skipped = sorted({file.name for file in files} - {file.name for file in kept})
        more = f" and {len(skipped) - 20:,} more" if len(skipped) > 20 else ""
        listed = ", ".join(skipped[:20]) + more
        log.warning("%s: skipped as hidden, binary or unlike the rest: %s", name, listed)
    if not kept:
        raise InputError(f"{name} holds no input files; {READABLE}")
    return [file if file.format == PLAIN else _settled(file, settings, schema) for file in kept]


def _with_counts_found(files: list[InputFile]) -> list[InputFile]:
    """A folder may have a million texts, so each is examined only if the largest holds counts."""
    largest = max(files, key=lambda file: file.size, default=None)
    if not (largest and largest.format == PLAIN and _counts_in(largest)):
        return files
    return [replace(f, format=_counts_in(f) or PLAIN) if f.format == PLAIN else f for f in files]


def _counts_in(file: InputFile) -> str | None:
    file.check_start()
    return counts_format(file)


def _settled(file: InputFile, settings: IngestSettings, schema: Schema) -> InputFile:
    file.check_start()
    chosen = refined(
        replace(file, format=settings.format or ""), file.format, schema, bool(settings.text)
    )
    return replace(file, format=chosen)


def _printable(path: str, root: Path | None) -> str:
    within = Path(path).relative_to(root or Path(path).parent)
    return os.fsencode(within.as_posix()).decode("utf-8", "backslashreplace")


def _is_input(file: InputFile, lists: set[Path]) -> bool:
    name = Path(file.path).name
    if name.startswith((".", _OFFICE_LOCK)) or name.endswith((WORDS_SUFFIX, IDS_SUFFIX)):
        return False
    if lists and Path(file.path).resolve() in lists:
        return False
    return file.format != PLAIN or not file.is_binary()


def _main_kind(files: list[InputFile]) -> list[InputFile]:
    """Plain texts or tables, whichever has more bytes: a README beside the data is no document."""
    plain = [file for file in files if file.format == PLAIN]
    tables = [file for file in files if file.format != PLAIN]
    if not (plain and tables):
        return files
    return max(tables, plain, key=lambda group: sum(file.size for file in group))
