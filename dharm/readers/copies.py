"""Temporary copies of what can be read only once: pipes, downloads and members of archives."""

import base64
import contextlib
import os
import re
import sys
import tempfile
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any
from urllib.parse import quote, unquote, urlsplit

from dharm.errors import DharmError, InputError
from dharm.system.drafts import temporary_folder
from dharm.version import __version__

TIMEOUT_SECONDS = 60
_PIPE = re.compile(r"/dev/stdin|/(dev|proc/self)/fd/\d+")
_WEB_PAGE = re.compile(rb"\s*<(!doctype html|html)", re.IGNORECASE)

# A stream gives its bytes once, and a command may open its input twice.
_streams: dict[object, "Copy"] = {}
_folders: "weakref.WeakValueDictionary[str, _Folder]" = weakref.WeakValueDictionary()  # by TMPDIR


class _Folder:
    """The private folder that all copies share. It lasts as long as any of them."""

    def __init__(self) -> None:
        stack = contextlib.ExitStack()
        self.path = stack.enter_context(temporary_folder())
        weakref.finalize(self, stack.close)
        _folders[tempfile.gettempdir()] = self

    def remove(self, path: str, owner: int) -> None:
        if os.getpid() == owner:
            Path(path).unlink(missing_ok=True)


class Copy:
    """The file lasts as long as the object that made it. Workers get only its path."""

    def __init__(self, name: str, stream: IO[bytes] | Iterator[bytes]) -> None:
        self.name = name  # for messages
        folder = _folders.get(tempfile.gettempdir()) or _Folder()
        descriptor, self.path = tempfile.mkstemp(dir=folder.path)
        weakref.finalize(self, folder.remove, self.path, os.getpid())
        with os.fdopen(descriptor, "wb") as file:
            read = getattr(stream, "read", None)
            file.writelines(iter(lambda: read(1 << 20), b"") if read else stream)
            self.size = file.tell()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Copy) and other.path == self.path

    def __hash__(self) -> int:
        return hash(self.path)


def is_web_address(name: str) -> bool:
    return name.lower().startswith(("http://", "https://"))


def needs_copy(name: str) -> bool:
    return name == "-" or is_web_address(name) or _PIPE.fullmatch(name) is not None


def copy_of(name: str) -> Copy:
    if is_web_address(name):
        return _download(name)
    try:
        return _standard_input() if name == "-" else _pipe(name)
    except FileNotFoundError as error:
        raise InputError(f"{name}: there is no such file or folder; check the path") from error
    except OSError as error:
        raise DharmError(f"{name}: cannot copy it to a temporary file: {error}") from error


def announced_size(url: str) -> int:
    """In bytes, without a download; 0 where the server does not say."""
    with _response(url) as response:
        return response.length or 0


def _standard_input() -> Copy:
    if sys.stdin not in _streams:
        if not hasattr(sys.stdin, "buffer") or sys.stdin.isatty():
            raise InputError("- reads standard input, but nothing is piped in; name a file instead")
        _streams[sys.stdin] = Copy("standard input", sys.stdin.buffer)
    return _streams[sys.stdin]


def _pipe(name: str) -> Copy:
    facts = Path(name).stat()
    if (key := (facts.st_dev, facts.st_ino, facts.st_size)) not in _streams:
        with Path(name).open("rb") as stream:
            _streams[key] = Copy(name, stream)
    return _streams[key]


def _download(url: str) -> Copy:
    with _response(url) as response:
        promised, is_html = response.length, response.headers.get_content_subtype() == "html"
        copy = Copy(_shown(url), response)
    if promised not in (None, copy.size):
        raise InputError(
            f"{copy.name} is cut off: the server promised {promised:,} bytes and sent "
            f"{copy.size:,}; run again"
        )
    with Path(copy.path).open("rb") as file:
        if is_html and _WEB_PAGE.match(file.read(1024)):
            raise InputError(
                f"{copy.name} is a web page, not a file of data; use the link to the raw file, "
                "or download it first if it needs a login"
            )
    return copy


def _shown(url: str) -> str:
    """Without a password or a query, which may hold a key: messages and the corpus keep this."""
    return re.sub(r"(?<=://)[^/]*@", "", re.split("[?#]", url)[0], count=1)


@contextlib.contextmanager
def _response(url: str) -> Iterator[Any]:
    from http.client import HTTPException, IncompleteRead, InvalidURL
    from urllib import error as errors
    from urllib import request

    try:
        with request.build_opener().open(_request(url), timeout=TIMEOUT_SECONDS) as response:
            yield response
    except errors.HTTPError as error:
        error.close()
        answer = f"{_shown(url)}: the server answered {error.code} {error.reason}"
        if error.code >= 500 or error.code == 429:
            raise DharmError(f"{answer}; try again later") from None
        raise InputError(f"{answer}; check the address") from None
    except (ValueError, InvalidURL):
        raise InputError(f"{_shown(url)} is not a valid address; check it") from None
    except IncompleteRead:
        raise InputError(f"{_shown(url)} is cut off: the download broke off; run again") from None
    except (OSError, HTTPException) as error:
        cause = getattr(error, "reason", error)
        raise DharmError(f"{_shown(url)}: cannot download: {cause}; check the address") from None


def _request(url: str) -> Any:
    from urllib.request import Request

    parts = urlsplit(url)
    if not parts.hostname:
        raise ValueError(url)
    path, query = (quote(part, safe="%/:=&?~+!$,;'@()*[]") for part in (parts.path, parts.query))
    address = parts._replace(netloc=parts.netloc.rpartition("@")[2], path=path, query=query)
    request = Request(address.geturl(), headers={"User-Agent": f"dharm/{__version__}"})
    if parts.username:
        login = base64.b64encode(unquote(f"{parts.username}:{parts.password or ''}").encode())
        request.add_unredirected_header("Authorization", f"Basic {login.decode()}")
    return request
