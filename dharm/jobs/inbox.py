"""Which of a job's input files are new, changed, known, or still being written."""

import contextlib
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
from typing import Any, NamedTuple

import xxhash

from dharm.errors import InputError, NoSuchFile
from dharm.formats.access import is_url, open_bytes, reading, url_system
from dharm.formats.copies import needs_copy
from dharm.formats.discovery import files_in
from dharm.formats.files import InputFile
from dharm.jobs.file import Job
from dharm.store.corpus import Corpus
from dharm.store.locations import locate

log = logging.getLogger("dharm")

UNFINISHED = (".tmp", ".temp", ".part", ".partial", ".crdownload", ".filepart", "~")
LONGEST_WAIT = 5.0  # Seconds. A file that needs longer to settle is left to a later round.


class Arrival(NamedTuple):
    file: InputFile
    pattern: str  # which of the job's inputs has it
    key: str  # its path from the job's folder, or its URL
    stamp: str  # changes whenever the file is written
    digest: str
    changed: bool  # whether an earlier content was read under this name


@dataclass
class Inbox:
    arrivals: list[Arrival] = field(default_factory=list)
    unfinished: list[str] = field(default_factory=list)
    unreadable: list[dict[str, str]] = field(default_factory=list)
    # Files whose content has been read already, under another name or at another time.
    copies: dict[str, str] = field(default_factory=dict)


def note_for(arrivals: list[Arrival], copies: dict[str, str]) -> dict[str, Any]:
    """What a batch records, so that later rounds know its files."""
    files = {one.key: [one.stamp, one.digest] for one in arrivals}
    texts = arrivals[0].file.format == "files"
    return {"files": files, "copies": copies, "texts": texts, "time": round(time.time())}


def unreadable(key: str, error: InputError) -> dict[str, str]:
    log.warning(f"not read: {error}")
    return {"file": key, "error": str(error)}


def look(job: Job, corpus: Corpus | None) -> Inbox:
    """A file is opened only if its size or its time of change is not on record."""
    notes = [batch.note for batch in corpus.batches] if corpus else []
    read = [(key, *facts) for note in notes for key, facts in note.get("files", {}).items()]
    stamps = {(key, stamp) for key, stamp, _ in read}
    stamps |= {pair for note in notes for pair in note.get("copies", {}).items()}
    keys, digests, inbox = {one[0] for one in read}, {one[2] for one in read}, Inbox()
    for key, (file, pattern) in dict(_listed(job)).items():
        try:
            with reading(key):
                stamp, modified = _stamp(file)
                if not file.size or (key, stamp) in stamps:
                    continue
                digest = _digest(file) if _settles(file, modified, job.retrain.settle) else None
                is_whole = _stamp(file)[0] == stamp
        except InputError as error:
            inbox.unreadable.append(unreadable(key, error))
            continue
        if digest is None or not is_whole:
            inbox.unfinished.append(key)
        elif digest in digests:
            inbox.copies[key] = stamp
        else:
            inbox.arrivals.append(Arrival(file, pattern, key, stamp, digest, key in keys))
            digests.add(digest)
    return inbox


def _listed(job: Job) -> Iterator[tuple[str, tuple[InputFile, str]]]:
    """Never the job's own files, even where a pattern covers them."""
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
    """A text file's id is its path below what all patterns fix, whatever else has come."""
    levels = zip(*(Path(pattern).parts for pattern in patterns), strict=False)
    fixed = itertools.takewhile(lambda same: len(set(same)) == 1 and _is_literal(same[0]), levels)
    return replace(file, name="/".join(Path(file.path).parts[len(list(fixed)) :]) or file.name)


def _is_literal(part: str) -> bool:
    return not glob.has_magic(re.sub(r"\[[*?[]]", "", part))


def _files(name: str) -> list[InputFile]:
    """That nothing has come is no error, but a folder that is missing is one."""
    try:
        return files_in(name, InputFile(""))[0]
    except NoSuchFile:
        folder = Path(name).parent
        while glob.has_magic(str(folder)) and not folder.is_dir():
            folder = folder.parent
        if not is_url(name) and not folder.is_dir():
            raise InputError(f"there is no folder {folder}; check the job's `inputs`") from None
        return []


def _stamp(file: InputFile) -> tuple[str, float]:
    """And when the file was last written. An object appears whole, so that counts as long ago."""
    if not is_url(file.path):
        facts = Path(file.path).stat()
        return f"{facts.st_size}:{facts.st_mtime_ns}", facts.st_mtime
    system, path = url_system(file.path)
    facts = system.info(path)
    marks = [facts.get(key) for key in ("ETag", "etag", "mtime", "LastModified", "updated")]
    return f"{file.size}:{next((mark for mark in marks if mark), time.time())}", 0.0


def _settles(file: InputFile, modified: float, settle: float) -> bool:
    age = time.time() - modified
    # A time far ahead comes from a wrong clock, and would never settle.
    wait = settle - age if age > -settle else 0
    if wait > LONGEST_WAIT:
        return False
    time.sleep(max(wait, 0))
    return is_url(file.path) or not _is_open_for_writing(file.path)


def _is_open_for_writing(path: str) -> bool:
    """Linux refuses a read lease on such a file. Where there are no leases, nothing is known."""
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
