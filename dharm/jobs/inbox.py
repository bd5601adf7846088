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
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import xxhash

from dharm.corpus.snapshots import FileStates
from dharm.errors import InputError, NoSuchFile
from dharm.jobs.file import Job
from dharm.readers.access import is_url, open_bytes, reading, url_system
from dharm.readers.copies import needs_copy
from dharm.readers.discovery import files_in, without_bookkeeping
from dharm.readers.files import InputFile
from dharm.store.batches import BatchNote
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
    known, inbox, found = _last_seen(corpus), Inbox(), list[Arrival]()
    signatures: dict[str, str] = {}
    for key, (file, pattern) in dict(_listed(job)).items():
        try:
            with reading(key):
                signatures[key], written = _signature(file)
                if not file.size or signatures[key] == known.get(key, _UNSEEN).signature:
                    continue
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
            inbox.copies[one.key] = one.signature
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


def _last_seen(corpus: Corpus | None) -> dict[str, _Seen]:
    """The signature and the digest that each file last had, by its key."""
    known, digests = dict[str, _Seen](), dict[str, str]()
    for batch in corpus.batches if corpus else ():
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


def _listed(job: Job) -> Iterator[tuple[str, tuple[InputFile, str]]]:
    """The key of each input file, with the file and its pattern. Never the job's own files."""
    own = [job.path, job.ingest.vocab, job.ingest.stop_words, job.run.log]
    own += glob.glob(glob.escape(job.export.codes or "").replace("{version}", "*"))  # noqa: PTH207
    left_out, home = {locate(path) for path in own if path}, locate(job.home) + "/"
    for name in job.inputs:
        if needs_copy(name):
            raise InputError(f"a job watches files, folders and buckets, and cannot watch {name}")
        for file in _files(name):
            place, last = locate(file.path), file.path.rsplit("/", 1)[-1]
            passing = last.startswith((".", "~$")) or last.lower().endswith(UNFINISHED)
            if not (passing or place in left_out or place.startswith(home)):
                key = file.path if is_url(name) else os.path.relpath(file.path, job.folder)
                yield key, (_named(file, job.inputs), name)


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


def _signature(file: InputFile) -> tuple[str, float]:
    """A file's signature, and when it was last written: 1970 where its storage does not say."""
    if not is_url(file.path):
        facts = Path(file.path).stat()
        return f"{facts.st_size}:{facts.st_mtime_ns}", facts.st_mtime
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
