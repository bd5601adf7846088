"""From the paths, globs, folders and archives that a user names to files of known formats."""

import contextlib
import errno
import glob
import os
import re
import stat
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from dharm.errors import InputError, NoSuchFile
from dharm.readers.access import exists, is_url, reading, url_system
from dharm.readers.archives import members_of
from dharm.readers.companions import IDS_SUFFIX, WORDS_SUFFIX
from dharm.readers.copies import copy_of, needs_copy
from dharm.readers.files import InputFile, Notes, log
from dharm.readers.recognition import (
    BINARY_FORMATS,
    PLAIN,
    READABLE,
    by_name,
    recognised,
    text_format,
)
from dharm.readers.settings import IngestSettings
from dharm.text.schema import Schema

# The folder that ids are relative to (None for a file that was named), and each file's size.
Listing = tuple[Path | None, dict[str, int]]

_ALWAYS_RECOGNISED = (*BINARY_FORMATS, "json", "jsonl", "mtx", "uci", "references")
_PART = re.compile(r"(.*/)?(part-(\w-)?\d{5}[^/]*|0\d{5}_\d(\.gz)?)")  # of Spark, Hadoop or Hive
# Beside such parts: what the writers keep for themselves, and a Hugging Face dataset's notes.
_BOOKKEEPING = re.compile(
    r"""(.*/)?( \.?_(SUCCESS|started_|committed_|(common_|spark_)?metadata|temporary/|logs/).*
      | (state|dataset_infos?|dataset_dict)\.json | cache-\w+\.arrow )""",
    re.VERBOSE,
)
_NO_PART = re.compile(r"(.*/)?(_[^/=]*(/.*)?|README\.md)")  # Spark hides names that begin with _.
# These tables keep old files beside the current ones, and only their logs say which are which.
_VERSIONED = re.compile(r"(.*/)?(?:(_delta_log)/|(\.hoodie)/|(metadata)/[^/]*\.metadata\.json$)")
_TABLE_KINDS = {"_delta_log": "Delta", ".hoodie": "Hudi", "metadata": "Iceberg"}
_LOG_FOLDERS = ("_delta_log", ".hoodie")
_WITHIN_TABLE = re.compile(r"([/\\][^/\\=]+=[^/\\]*)*[/\\][^/\\]*$")  # partitions, and a file


def find_files(
    names: Sequence[str],
    settings: IngestSettings,
    schema: Schema,
    opened: Container[str] | None = None,
) -> list[InputFile]:
    """Inputs stay in the order given; what a glob or a folder holds is sorted by path.

    With `opened`, the tables of a folder that are not among these paths go by their names alone.
    """
    template = InputFile("", settings.format or "", encoding=settings.encoding, notes=Notes())
    template = replace(template, sheet=settings.sheet, ids_from=settings.ids_from)
    files, named = [], False
    for name in names:
        found, named = files_in(name, template)
        files += _chosen(name, found, named, settings, schema, opened)
    return _with_plain_settled(files, named and len(names) == 1, settings, schema)


def with_archives_opened(
    files: Iterable[InputFile], settings: IngestSettings, schema: Schema
) -> Iterator[InputFile]:
    """An archive is read as a folder, or as the file that it holds if that is the only one."""
    for file in files:
        if file.format != "archive":
            yield file
            continue
        found = members_of(replace(file, format=settings.format or ""))
        found = [one for one in found if not _is_passed_over(one.name)]
        members = _chosen(str(file), found, len(found) == 1, settings, schema)
        if members[0].format == "archive":
            raise InputError(f"{file} holds only other archives; unpack it first")
        yield from _with_plain_settled(members, len(found) == 1, settings, schema)


def _with_plain_settled(
    files: list[InputFile], is_alone: bool, settings: IngestSettings, schema: Schema
) -> list[InputFile]:
    """A file that shows no format has that of the first input, or else is plain text."""
    if settings.format or not (plain := [file for file in files if file.format == PLAIN]):
        return files
    if (stored := schema.format) and stored not in _ALWAYS_RECOGNISED:
        if stored not in ("lines", PLAIN):
            log.warning(
                f"reading {plain[0]} with --format {stored}, like the first input "
                "(--format lines reads it as plain text)"
            )
        as_stored = (replace(file, format=stored) for file in plain)
        found = {f.path: f if stored == PLAIN else recognised(f, schema, True) for f in as_stored}
        return [found.get(file.path, file) for file in files]
    if is_alone or all(_PART.fullmatch(file.name) for file in plain):
        return [replace(f, format="lines") if f.format == PLAIN else f for f in files]
    log.info("each text file is one document; --format lines makes each line one")
    return files


def _chosen(
    name: str,
    files: list[InputFile],
    named: bool,
    settings: IngestSettings,
    schema: Schema,
    opened: Container[str] | None = None,
) -> list[InputFile]:
    """Of a folder's files, those that hold the documents, with their formats."""
    text_named = bool(settings.text)
    if named:
        return [recognised(files[0], schema, text_named)]
    lists = {Path(path).resolve() for path in (settings.vocab, settings.stop_words) if path}
    kept = [file for file in without_bookkeeping(name, files) if _is_input(file, lists)]
    formats = _main_kind(kept, settings, schema)
    others = (file.name for file in files if file.path not in formats)
    if skipped := [one for one in others if not _BOOKKEEPING.fullmatch(one)]:
        more = f" and {len(skipped) - 20:,} more" if len(skipped) > 20 else ""
        listed = ", ".join(sorted(skipped)[:20]) + more
        log.warning("%s: skipped as hidden, binary or unlike the rest: %s", name, listed)
    if not formats:
        raise InputError(f"{name} holds no input files; {READABLE}")
    return [
        recognised(f, schema, text_named)
        if formats[f.path] != PLAIN and (opened is None or f.path in opened)
        else replace(f, format=formats[f.path])
        for f in kept
        if f.path in formats
    ]


def without_bookkeeping(name: str, files: list[InputFile]) -> list[InputFile]:
    """A folder's files, less those that Spark, Hive or Hugging Face keep beside their data."""
    if kind := next(_versioned_tables(files), None):
        raise InputError(
            f"{name} holds a table in the {kind} format, whose files include old rows; load it "
            "in Python as an Arrow table and pass that, or write it as plain Parquet"
        )
    inputs = (file for file in files if _is_input(file, set()))
    if any(_PART.fullmatch(f.name) or by_name(f) in ("parquet", "arrow") for f in inputs):
        return [
            f for f in files if not (_BOOKKEEPING.fullmatch(f.name) or _NO_PART.fullmatch(f.name))
        ]
    return files


def _versioned_tables(files: list[InputFile]) -> Iterator[str]:
    """Their formats. A glob or one partition's folder leaves the log out, so it is looked for."""
    matches = filter(None, (_VERSIONED.match(file.name) for file in files))
    yield from (_TABLE_KINDS[match[match.lastindex or 0]] for match in matches)
    parts = (file.location for file in files if not file.copy and file.suffix == ".parquet")
    for table in {_WITHIN_TABLE.sub("", part) for part in parts}:
        with contextlib.suppress(InputError):  # The right to read may end at the folder named.
            yield from (_TABLE_KINDS[own] for own in _LOG_FOLDERS if exists(f"{table}/{own}"))


def _is_input(file: InputFile, lists: set[Path]) -> bool:
    name = file.last_name  # Excel keeps a file that begins with ~$ beside an open workbook.
    if name.startswith((".", "~$")) or name.endswith((WORDS_SUFFIX, IDS_SUFFIX)):
        return False
    return not (lists and Path(file.path).resolve() in lists)


def _main_kind(files: list[InputFile], settings: IngestSettings, schema: Schema) -> dict[str, str]:
    """The formats, by path, of the plain texts or else of the tables: whichever have more bytes.

    So a README beside the data is no document. Archives count only where there is nothing else.
    """
    archives = {file.path: "archive" for file in files if by_name(file) == "archive"}
    files = [file for file in files if file.path not in archives]
    formats = {file.path: settings.format or by_name(file) or PLAIN for file in files}
    # Spark's parts are data whatever they hold, and each is recognised by its content.
    formats |= {f.path: "part" for f in files if _PART.fullmatch(f.name) and not settings.format}
    plain = [file for file in files if formats[file.path] == PLAIN and not file.is_binary()]
    tables = [file for file in files if formats[file.path] != PLAIN]
    # A folder may have a million texts, so each is examined only if the largest shows a format.
    largest = max(plain, key=lambda file: file.size, default=None)
    if largest and not settings.format and _shown_format(largest, schema) != PLAIN:
        shown = {file.path: _shown_format(file, schema) for file in plain}
        others = [file for file in plain if shown[file.path] != PLAIN]
        rest = [file for file in plain if shown[file.path] == PLAIN]
        if _bytes(others) > _bytes(rest) and len(rest) <= 2 + len(others):
            formats, tables, plain = formats | shown, tables + others, rest
    chosen = max(tables or plain, plain, key=_bytes)
    if archives and all(file.name.upper().startswith(("README", "LICEN")) for file in chosen):
        return archives
    return {file.path: formats[file.path] for file in chosen}


def _shown_format(file: InputFile, schema: Schema) -> str:
    file.check_start()
    return text_format(file, schema) or PLAIN


def _bytes(files: list[InputFile]) -> int:
    return sum(file.size for file in files)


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
    shared: dict[str, Any] = vars(replace(template, folder=str(Path.cwd())))
    files = []
    for parts, path in sorted((Path(path).parts, path) for path in sizes):
        within = "/".join(parts[len(root.parts) if root else -1 :])
        own = os.fsencode(within).decode(errors="backslashreplace")
        shared.update(path=path, name=own, size=sizes[path])
        files.append(InputFile(**shared))
    return files, root is None


def _is_passed_over(path: str) -> bool:
    """Whether a path within a folder leads through a hidden one."""
    folders = path.split("/")[:-1]
    return any(re.match(r"\.(?!\.?$|hoodie$)|__MACOSX$", folder) for folder in folders)


def _list_local(name: str) -> Listing:
    path = Path(name).expanduser()
    if path.is_file():
        return None, {str(path): path.stat().st_size}
    if path.exists() and not path.is_dir():
        raise InputError(f"{name} is a pipe or a device; pipe it to standard input, and give -")
    matches = [str(path)] if path.exists() else glob.glob(str(path), recursive=True)  # noqa: PTH207
    if not name or not matches:
        return None, {}
    parents = set(map(os.path.dirname, matches))
    root = path if path.is_dir() else Path(os.path.commonpath(list(parents)))
    return root, dict(found for match in matches for found in _sizes(match))


def _sizes(path: str) -> Iterator[tuple[str, int]]:
    """The file at a path, or those below it. Each costs one look, as there may be very many."""
    try:
        status = os.stat(path)  # noqa: PTH116
    except OSError as error:
        if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP):  # such as a broken link
            return
        raise
    if stat.S_ISREG(status.st_mode):
        yield path, status.st_size
    elif stat.S_ISDIR(status.st_mode):
        yield from (found for file in _walk(path) for found in _sizes(file))


def _walk(folder: str) -> Iterator[str]:
    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename}: {error.strerror}") from error

    for parent, folders, names in os.walk(folder, onerror=refuse):
        is_store = "zarr.json" in names  # a corpus or a model that was written beside its input
        folders[:] = [name for name in folders if not (is_store or _is_passed_over(name + "/"))]
        yield from (str(Path(parent, name)) for name in names if not is_store)


def _list_url(url: str) -> Listing:
    system, path = url_system(url)
    with reading(url):
        if system.isfile(path):
            return None, {url: system.size(path)}
        matches = system.glob(path, detail=True) if glob.has_magic(path) else {path: {}}
        found: dict[str, Any] = {}
        for match, facts in matches.items():
            found |= {match: facts} if facts.get("type") == "file" else _walk_url(system, match)
    if not found:
        return None, {}
    parents = [Path(system.unstrip_protocol(match)).parent for match in matches]
    root = os.path.commonpath(parents) if glob.has_magic(path) else system.unstrip_protocol(path)
    return Path(root), {system.unstrip_protocol(name): one["size"] for name, one in found.items()}


def _walk_url(system: Any, folder: str) -> dict[str, Any]:
    found = system.find(folder, detail=True)
    stores = tuple(name.removesuffix("zarr.json") for name in found if name.endswith("/zarr.json"))
    return {
        name: facts
        for name, facts in found.items()
        if not (name.startswith(stores) or name.endswith("/"))
        and not _is_passed_over(name.removeprefix(folder.rstrip("/")))
    }
