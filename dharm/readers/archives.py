"""Zip and tar archives. Members are unpacked to temporary files, whose names are never theirs."""

import os
import tarfile
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import PurePosixPath
from typing import IO, Any

from dharm.errors import InputError
from dharm.readers.compression import check_growth
from dharm.readers.copies import Copy
from dharm.readers.files import InputFile


def members_of(file: InputFile) -> list[InputFile]:
    """The regular files in an archive, sorted by path. Links and devices are passed over."""
    members = []
    with file.opened_as("an archive", "copy or download it again") as stream:
        is_zip = file.head(2) == b"PK"
        for name, content in (_zip_members if is_zip else _tar_members)(file, stream):
            name = os.fsencode(PurePosixPath(name)).decode(errors="backslashreplace").lstrip("/")
            copy = Copy(path := f"{file}/{name}", content)
            members.append(replace(file, path=path, name=name, size=copy.size, copy=copy))
    return sorted(members, key=lambda member: member.name.split("/"))


def _zip_members(file: InputFile, stream: IO[bytes]) -> Iterator[tuple[str, IO[bytes]]]:
    try:
        archive = zipfile.ZipFile(stream)
        size = sum(info.file_size for info in archive.infolist())  # zipfile never gives more.
        check_growth(str(file), file.size, size, "unpack it first")
        for info in archive.infolist():
            if not info.is_dir() and (info.external_attr >> 28) in (0, 8):
                with archive.open(info) as content:
                    yield info.filename, content
    except (RuntimeError, UnicodeError) as error:  # a password, or a rare kind of compression
        cause = "it needs a password" if "password" in str(error) else error
        raise InputError(f"{file} cannot be unpacked: {cause}; unpack it first") from error


def _tar_members(file: InputFile, stream: IO[bytes]) -> Iterator[tuple[str, Any]]:
    with tarfile.open(fileobj=stream, mode="r:") as archive:
        members = [member for member in archive if member.isfile()]
        stream.seek(archive.offset)
        if stream.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):  # tarfile just stops there.
            raise tarfile.ReadError(f"it has no proper end after {len(members):,} files")
        size = sum(member.size for member in members)  # A sparse one is larger than it is stored.
        check_growth(str(file), file.size, size, "unpack it first")
        yield from ((member.name, archive.extractfile(member)) for member in members)
