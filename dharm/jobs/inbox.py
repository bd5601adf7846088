"""Which of a job's input files are new, changed, known, or still being written."""

import bisect
import contextlib
import datetime as dt
import glob
import itertools
import logging
import os
import re
import signal
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import xxhash

from dharm.corpus.snapshots import FileStates
from dharm.errors import InputError, NoSuchFile
from dharm.jobs.file import Job
from dharm.readers.access import is_url, open_bytes, reading, url_system
from dharm.readers.copies import needs_copy
from dharm.readers.discovery import files_in, without_bookkeeping
from dharm.readers.files import InputFile
from dharm.store.batches import Batch, BatchNote
from dharm.store.corpus import Corpus
from dharm.store.locations import locate
from dharm.text.documents import encodable

log = logging.getLogger("dharm")

UNFINISHED = (".tmp", ".temp", ".part", ".partial", ".crdownload", ".filepart", "~")
TOGETHER = 1.0  # Seconds. Files that follow one another this closely count in the order of names.
LONGEST_WAIT = 5.0  # Seconds. A file that needs longer to settle is left to a later round.


class Arrival(NamedTuple):
    """An input file that is new or has changed, and is ready to be read."""

    file: InputFile
    pattern: str  # which of the job's inputs has it
    key: str  # its path from the job's folder, or its URL
    signature: str  # its size and its time of change
    digest: str
    written: float  # when, in Unix seconds
    changed: bool  # whether an earlier content was read under this name


@dataclass(frozen=True)
class UnreadableFile:
    """An input file that was left out of a round, and the error that it gave."""

    file: str
    error: str


@dataclass
class Inbox:
    """A job's input files, sorted by what a round must do with them."""

    arrivals: list[Arrival] = field(default_factory=list)
    unfinished: list[str] = field(default_factory=list)
    unreadable: list[UnreadableFile] = field(default_factory=list)
    # The signatures of files that were touched or renamed, and hold what has been read already.
    copies: dict[str, str] = field(default_factory=dict)
    files: FileStates = field(default_factory=FileStates)


def note_for(arrivals: list[Arrival], copies: dict[str, str]) -> BatchNote:
    """What a batch records, so that later rounds know its files."""
    texts = arrivals[0].file.format == "files"
    paths = (xxhash.xxh3_64_intdigest(encodable(one.file.path).encode()) for one in arrivals)
    return BatchNote(
        files={one.key: (one.signature, one.digest) for one in arrivals},
        paths=[] if texts else list(paths),
        copies=copies,
        texts=texts,
        time=round(time.time()),
    )


def unreadable(key: str, error: InputError) -> UnreadableFile:
    log.warning(f"not read: {error}")
    return UnreadableFile(key, str(error))


def scan_inputs(job: Job, corpus: Corpus | None) -> Inbox:
    """Compare the input files with those on record. Only one with a new signature is opened."""
    inbox, found, listed = Inbox(), list[Arrival](), dict(_listed(job))
    signatures, times = dict[str, str](), dict[str, float]()
    for key, (file, _, facts) in listed.items():
        try:
            with reading(key):
                signatures[key], times[key] = _signature(file, facts)
        except InputError as error:
            inbox.unreadable.append(unreadable(key, error))
    known, aliases = _last_seen(corpus, signatures) if corpus else ({}, {})
    is_own = _own_files(job)
    for key, written in times.items():
        file, pattern, _ = listed[key]
        if not file.size or signatures[key] == known.get(key, _UNSEEN).signature or is_own(file):
            continue
        file = _named(file, job.inputs)
        try:
            with reading(key):
                digest = _digest(file) if _settles(file, written, job.retrain.settle) else None
                is_whole = _signature(file)[0] == signatures[key]
        except InputError as error:
            inbox.unreadable.append(unreadable(key, error))
            continue
        if digest is None or not is_whole:
            inbox.unfinished.append(key)
        else:
            found.append(
                Arrival(file, pattern, key, signatures[key], digest, written, key in known)
            )
    touched = {one.key for one in found if one.digest == known.get(one.key, _UNSEEN).digest}
    untouched = {
        key for key, seen in known.items() if signatures.get(key) == seen.signature
    } | touched
    departed = {seen: key for key, seen in known.items() if key not in untouched}
    newest = _newest_table(corpus)
    for one in _in_order_of_delivery(found):
        # A copy of an older table is a delivery, as it may take a correction back.
        is_copy = one.digest == newest and not inbox.arrivals
        if one.key in touched or (one.signature, one.digest) in departed or is_copy:
            inbox.copies[aliases.get(one.key, one.key)] = one.signature
        else:
            inbox.arrivals.append(one)
    present = set(signatures.values())
    renamed = {key for seen, key in departed.items() if seen.signature in present}
    inbox.files = FileStates(untouched, renamed)
    return inbox


class _Seen(NamedTuple):
    signature: str
    digest: str


_UNSEEN = _Seen("", "")


def erased_name(key: str) -> str:
    """What stands on record for the name of a file, once that was the id of an erased document."""
    return f"erased-{xxhash.xxh3_64_hexdigest(encodable(key).encode())}"


def _last_seen(corpus: Corpus, present: dict[str, str]) -> tuple[dict[str, _Seen], dict[str, str]]:
    """By its key, the signature and the digest that a file last had, and any `erased_name`.

    That is for the files that are `present`, with their signatures, and for their earlier names.
    """
    aliases = {erased_name(key): key for key in present} if corpus.batches.has_texts else {}
    names = {*present, *present.values(), *aliases}
    known = _as_last_seen(corpus.batches.naming(names))
    pairs = ((key, seen.signature) for key, seen in known.items())
    if more := {name for pair in pairs if not names.isdisjoint(pair) for name in pair} - names:
        known = _as_last_seen(corpus.batches.naming(names | more))
    erased = {aliases[alias]: alias for alias in aliases.keys() & known.keys()}
    return {key: known.pop(alias) for key, alias in erased.items()} | known, erased


def _as_last_seen(batches: list[Batch]) -> dict[str, _Seen]:
    known, digests = dict[str, _Seen](), dict[str, str]()
    for batch in batches:
        for key, signature in batch.note.copies.items():
            known[key] = _Seen(signature, digests.get(signature) or known.get(key, _UNSEEN).digest)
        for key, (signature, digest) in batch.note.files.items():
            known[key], digests[signature] = _Seen(signature, digest), digest
    return known


def _newest_table(corpus: Corpus | None) -> str | None:
    """The digest of the file that was read last, unless that was a single document."""
    note = corpus.batches[-1].note if corpus else BatchNote()
    digests = [digest for _, digest in note.files.values()]
    return digests[-1] if digests and not note.texts else None


def _in_order_of_delivery(arrivals: list[Arrival]) -> list[Arrival]:
    times = sorted({one.written for one in arrivals})
    pauses = [later for earlier, later in itertools.pairwise(times) if later - earlier > TOGETHER]
    return sorted(arrivals, key=lambda one: bisect.bisect_right(pauses, one.written))


class _ListedFile(NamedTuple):
    file: InputFile
    pattern: str
    facts: Any  # what an object store's listing says of it, or None


def _listed(job: Job) -> Iterator[tuple[str, _ListedFile]]:
    """Each file that the job's inputs match, by its key, but for those that are in passing."""
    folder = f"{job.folder}/"
    for name in job.inputs:
        if needs_copy(name):
            raise InputError(f"a job watches files, folders and buckets, and cannot watch {name}")
        files = _files(name)
        facts = _facts_of(files) if is_url(name) and len(files) > 1 else {}
        for file in files:
            key, last = file.path, file.last_name
            if not is_url(name):
                is_below = key.startswith(folder) and "/." not in key
                key = key.removeprefix(folder) if is_below else os.path.relpath(key, folder)
            if not (last.startswith((".", "~$")) or last.lower().endswith(UNFINISHED)):
                yield key, _ListedFile(file, name, facts.get(file.path))


def _facts_of(files: list[InputFile]) -> dict[str, Any]:
    """From one listing, so that the objects which were read long ago cost no request each."""
    levels = zip(*(file.path.split("/")[:-1] for file in files), strict=False)
    folder = "/".join(same[0] for same in itertools.takewhile(lambda s: len(set(s)) == 1, levels))
    system, path = url_system(folder)
    with reading(folder):
        found = system.find(path, detail=True)
    return {system.unstrip_protocol(name): one for name, one in found.items() if one.get("ETag")}


def _own_files(job: Job) -> Callable[[InputFile], bool]:
    """Tells the job's settings, outputs and home from its input."""
    own = [job.path, job.ingest.vocab, job.ingest.stop_words, job.run.log, job.export.metrics]
    for name in job.export.tables.values():
        own += glob.glob(glob.escape(name).replace("{version}", "*"))  # noqa: PTH207
    left_out, home = {locate(path) for path in own if path}, locate(job.home) + "/"
    return lambda file: (place := locate(file.path)) in left_out or place.startswith(home)


def _named(file: InputFile, patterns: tuple[str, ...]) -> InputFile:
    """The file named by its path below the folder that all patterns share: a text file's id."""
    levels = zip(*(Path(pattern).parts for pattern in patterns), strict=False)
    fixed = itertools.takewhile(lambda same: len(set(same)) == 1 and _is_literal(same[0]), levels)
    return replace(file, name="/".join(Path(file.path).parts[len(list(fixed)) :]) or file.name)


def _is_literal(part: str) -> bool:
    return not glob.has_magic(re.sub(r"\[[*?[]]", "", part))


def _files(name: str) -> list[InputFile]:
    """The files that a pattern matches. There may be none, but its folder must exist."""
    try:
        files, is_named = files_in(name, InputFile(""))
    except NoSuchFile:
        folder = Path(name).parent
        while glob.has_magic(str(folder)) and not folder.is_dir():
            folder = folder.parent
        if not is_url(name) and not folder.is_dir():
            raise InputError(f"there is no folder {folder}; check the job's `inputs`") from None
        return []
    return files if is_named else without_bookkeeping(name, files)


def _signature(file: InputFile, listed: Any = None) -> tuple[str, float]:
    """A file's signature, and when it was last written: 1970 where its storage does not say."""
    if not is_url(file.path):
        status = os.stat(file.path)  # noqa: PTH116  An inbox may have very many files.
        return f"{status.st_size}:{status.st_mtime_ns}", status.st_mtime
    if (facts := listed) is None:
        system, path = url_system(file.path)
        facts = system.info(path)
    tags = [facts[key] for key in ("ETag", "etag") if facts.get(key)]
    times = [facts[key] for key in ("mtime", "LastModified", "last_modified") if facts.get(key)]
    written = times[0] if times else 0
    written = int(written.timestamp() if isinstance(written, dt.datetime) else written)
    return (
        f"{file.size}:{tags[0] if tags else times[0] if times else time.time()}:{written}",
        written,
    )


def _settles(file: InputFile, written: float, settle: float) -> bool:
    """Whether its writer has finished, after a short wait if need be."""
    if is_url(file.path):  # An object appears whole.
        return True
    age = time.time() - written
    # A time far ahead comes from a wrong clock, and would never settle.
    wait = settle - age if age > -settle else 0
    if wait > LONGEST_WAIT:
        return False
    time.sleep(max(wait, 0))
    return not _is_open_for_writing(file.path)


def _is_open_for_writing(path: str) -> bool:
    """Whether a process is known to have the file open for writing: Linux then refuses a lease."""
    if sys.platform != "linux":
        return False
    import fcntl

    with Path(path).open("rb") as file, contextlib.suppress(OSError):
        fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)  # The default signal would end us.
        try:
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        except BlockingIOError:  # NFS also says this of a file that nobody writes.
            return _is_on_this_machine(path)
    return False


def _is_on_this_machine(path: str) -> bool:
    device = Path(path).stat().st_dev
    wanted = f"{os.major(device)}:{os.minor(device)}"
    mounts = (line.split() for line in Path("/proc/self/mountinfo").read_text().splitlines())
    kinds = [words[words.index("-") + 1] for words in mounts if words[2] == wanted]
    return not any(kind.startswith(("nfs", "cifs", "smb")) for kind in kinds)


def _digest(file: InputFile) -> str:
    digest = xxhash.xxh3_128()
    with open_bytes(file.path) as stream:
        while block := stream.read(1 << 22):
            digest.update(block)
    return digest.hexdigest()
