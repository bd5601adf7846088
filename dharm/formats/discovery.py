"""From the paths, globs and folders that a user names to files of known formats, in order."""

import glob
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from dharm.errors import InputError
from dharm.formats.files import InputFile, Notes, log
from dharm.formats.records import text_columns
from dharm.formats.registry import SUFFIXES
from dharm.formats.schema import Schema, name_key
from dharm.formats.settings import IngestSettings

_PLAIN = "files"
_READABLE = "dharm reads JSON Lines, CSV, TSV, plain text, .npz and Matrix Market"


def find_files(names: Sequence[str], settings: IngestSettings, schema: Schema) -> list[InputFile]:
    """Inputs stay in the order given; what a glob or a folder holds is sorted by path."""
    template = InputFile(Path(), settings.format or "", encoding=settings.encoding, notes=Notes())
    files = []
    for name in names:
        path = Path(name).expanduser()
        if path.is_file():
            files.append(
                _named_file(replace(template, path=path, name=path.name), settings, schema)
            )
        else:
            files += _found_files(name, template, settings)
    if settings.format is None and any(file.format == _PLAIN for file in files):
        if len(names) == 1 and Path(names[0]).expanduser().is_file():
            return [replace(files[0], format="lines")]
        log.info("each text file is one document; --format lines makes each line one")
    return files


def paths_in(name: str) -> tuple[Path, list[Path]]:
    """The files that a name stands for, and the folder that their ids are relative to."""
    if "://" in name:
        raise InputError(f"{name}: raw input must be local; download it first")
    path = Path(name).expanduser()
    if path.exists() and not (path.is_file() or path.is_dir()):
        raise InputError(f"{name} is a pipe or a device; save its content to a file first")
    matches = [path] if path.exists() else [*map(Path, glob.glob(str(path), recursive=True))]  # noqa: PTH207
    if not name or not matches:
        raise InputError(f"{name}: there is no such file or folder; check the path")
    root = path if path.is_dir() else Path(os.path.commonpath([one.parent for one in matches]))
    found = {file for one in matches for file in (_walk(one) if one.is_dir() else [one])}
    return root, sorted(found, key=lambda file: file.parts)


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


def _named_file(file: InputFile, settings: IngestSettings, schema: Schema) -> InputFile:
    chosen = file.format or SUFFIXES.get(file.suffix)
    if chosen != "npz" and file.is_binary():
        raise InputError(f"{file} is a binary file; {_READABLE}, so export it as one of those")
    return replace(file, format=chosen or _format_by_content(file, settings, schema))


def _format_by_content(file: InputFile, settings: IngestSettings, schema: Schema) -> str:
    first = next((line.strip() for line in file.lines() if line.strip()), "")
    cells = [name_key(cell.strip('"')) for cell in first[:4096].split("\t")]
    if first.lower().startswith("%%matrixmarket"):
        return "mtx"
    if first.startswith('{"') and first.endswith("}"):
        return "jsonl"
    # Excel gives its "Unicode Text" tables the suffix .txt.
    if settings.text or (len(cells) > 1 and set(cells).intersection(text_columns(schema))):
        return "tsv"
    if file.suffix not in (".txt", ".text", ".md", ""):
        message = f"{file}: unknown suffix, so it is read as plain text (--format overrides)"
        file.notes.warn("an unknown suffix", message)
    return _PLAIN


def _found_files(name: str, template: InputFile, settings: IngestSettings) -> list[InputFile]:
    root, paths = paths_in(name)
    lists = {Path(path).resolve() for path in (settings.vocab, settings.stop_words) if path}
    files = [replace(template, path=path, name=_printable(path, root)) for path in paths]
    files = [replace(f, format=f.format or SUFFIXES.get(f.suffix, _PLAIN)) for f in files]
    kept = _main_kind([file for file in files if _is_input(file, lists)])
    if len(kept) < len(files):
        skipped = sorted({file.name for file in files} - {file.name for file in kept})
        more = f" and {len(skipped) - 20:,} more" if len(skipped) > 20 else ""
        listed = ", ".join(skipped[:20]) + more
        log.warning("%s: skipped as hidden, binary or unlike the rest: %s", name, listed)
    if not kept:
        raise InputError(f"{name} holds no input files; {_READABLE}")
    return kept


def _printable(path: Path, root: Path) -> str:
    return os.fsencode(path.relative_to(root).as_posix()).decode("utf-8", "backslashreplace")


def _is_input(file: InputFile, lists: set[Path]) -> bool:
    if file.path.name.startswith(".") or not file.path.is_file():
        return False
    if lists and file.path.resolve() in lists:
        return False
    return file.format != _PLAIN or not file.is_binary()


def _main_kind(files: list[InputFile]) -> list[InputFile]:
    """Plain texts or tables, whichever has more bytes: a README beside the data is no document."""
    plain = [file for file in files if file.format == _PLAIN]
    tables = [file for file in files if file.format != _PLAIN]
    if not (plain and tables):
        return files
    return max(tables, plain, key=lambda group: sum(file.path.stat().st_size for file in group))
