"""Reading the home's files, and checking the paths that an archive gives for them."""

import os
import stat
from collections.abc import Callable, Iterator
from pathlib import Path

from wakeful_backup.archive import DamagedError
from wakeful_backup.records import Chunk, Content, File, Folder, Link, Member

FOLDERS = ("plugins", "installed", "adapters", "persona", "data", "workspace")
PERSONA = "persona.md"
ROOTS = (*FOLDERS, PERSONA)
_CHUNK_BYTES = 1 << 20
_CACHE_TAG, _CACHE_SIGNATURE = "CACHEDIR.TAG", b"Signature: 8a477f597d28d172789f06886806bc55"


def paths_under(root: Path, is_left_out: Callable[[Path], bool] = lambda _: False) -> Iterator[Path]:
    """Each folder before what is in it. No link is followed: a plugin could make one to a key."""
    pending = [root] if root.is_dir() else []
    while pending:
        for path in sorted(pending.pop().iterdir()):
            if path.name != "__pycache__" and not is_left_out(path):
                yield path
                if stat.S_ISDIR(path.lstat().st_mode):
                    pending.append(path)


def read_files(home: Path) -> Iterator[Member]:
    """Caches, sockets and pipes are passed over."""
    if (home / PERSONA).is_file():
        yield from _read_file(home / PERSONA, PERSONA.encode())
    for root in FOLDERS:
        for path in paths_under(home / root, _is_cache):
            name, mode = os.fsencode(path.relative_to(home)), path.lstat().st_mode
            if stat.S_ISLNK(mode):
                yield Link(name, os.fsencode(path.readlink()))
            elif stat.S_ISDIR(mode):
                yield Folder(name)
            elif stat.S_ISREG(mode):
                yield from _read_file(path, name)


def _is_cache(path: Path) -> bool:
    """By the Cache Directory Tagging Specification: a folder that says that its content can be made again."""
    tag = path / _CACHE_TAG
    if path.is_symlink() or tag.is_symlink() or not tag.is_file():
        return False
    with tag.open("rb") as file:
        return file.read(len(_CACHE_SIGNATURE)) == _CACHE_SIGNATURE


def _read_file(path: Path, name: bytes) -> Iterator[Member]:
    with path.open("rb") as file:
        status = os.fstat(file.fileno())
        yield File(name, status.st_mode & 0o777, status.st_mtime_ns)
        while data := file.read(_CHUNK_BYTES):
            yield Chunk(data)


class PathCheck:
    """Refuses an archive whose paths would escape the data folder.

    Each path must be new, and lie right in a root or in a folder that came before it. So none can escape.
    """

    def __init__(self) -> None:
        self._folders = {name.encode() for name in FOLDERS}
        self._taken: set[bytes] = set()
        self._is_in_file = False

    def see(self, record: Content) -> None:
        if isinstance(record, Chunk) and not self._is_in_file:
            raise DamagedError("it has content that belongs to no file")
        self._is_in_file = isinstance(record, File | Chunk)
        if isinstance(record, Folder | File | Link):
            if record.path in self._taken or not self._is_allowed(record):
                raise DamagedError(f"it has the path {os.fsdecode(record.path)[:200]!r}, which is not allowed")
            self._taken.add(record.path)
            if isinstance(record, Folder):
                self._folders.add(record.path)

    def _is_allowed(self, record: Folder | File | Link) -> bool:
        if isinstance(record, File) and record.path == PERSONA.encode():
            return True
        if isinstance(record, Link) and (not record.target or b"\0" in record.target):
            return False
        parent, _, name = record.path.rpartition(b"/")
        return parent in self._folders and name not in (b"", b".", b"..") and b"\0" not in name
