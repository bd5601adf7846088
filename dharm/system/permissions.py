"""Give a new local file or folder the permissions of the one that it replaces."""

import contextlib
import errno
import os
import stat
import sys
from collections.abc import Iterator
from pathlib import Path

_ACL = "system.posix_acl_access"
# The user may not make this change, or the file system keeps no such thing.
_NOT_POSSIBLE = (errno.EPERM, errno.EACCES, errno.EINVAL, errno.ENOTSUP, errno.ENODATA)


def inherit(new: Path, *olds: Path) -> None:
    """Copy the mode, access list, group and owner of the first of `olds` that exists, if any.

    Where the group cannot be kept, the new group gets no right that was not everyone's.
    """
    old = next((old for old in olds if old.exists()), None)
    if old is None:
        return
    facts = old.stat()
    mode = stat.S_IMODE(facts.st_mode)
    if sys.platform != "win32":
        with _where_possible():
            os.chown(new, -1, facts.st_gid)
        with _where_possible():
            os.chown(new, facts.st_uid, -1)
    if sys.platform == "linux":
        with _where_possible():
            os.removexattr(new, _ACL)  # It came from the folder's default list.
        with _where_possible():
            os.setxattr(new, _ACL, os.getxattr(old, _ACL))
    if new.stat().st_gid != facts.st_gid:
        common = mode & mode >> 3 & 0o7
        mode = mode & ~0o77 | common << 3 | common
    with _where_possible():
        new.chmod(mode)


def inherit_tree(new: Path, old: Path, usual_file: str) -> None:
    """The same for each entry of a folder, from its namesake in `old`.

    A folder without one follows `old` itself, and a file the entry `usual_file` of `old`.
    """
    if old.exists():
        for path in [*new.rglob("*"), new]:
            inherit(path, old / path.relative_to(new), old if path.is_dir() else old / usual_file)


def shield(folder: Path, output: Path) -> None:
    """Close a folder of unfinished work to other users, unless they may write its output too.

    Then it is as open as the output, since a cluster's workers may run as one of those users.
    """
    inherit(folder, output)
    mode = stat.S_IMODE(folder.stat().st_mode)
    with _where_possible():
        folder.chmod(0o700 | (mode if mode & 0o022 else mode & ~0o77))


@contextlib.contextmanager
def _where_possible() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in _NOT_POSSIBLE:
            raise
