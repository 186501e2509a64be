"""Reading the home's files, and checking the paths that an archive gives for them."""

import os
import stat
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

from wakeful_backup.archive import DamagedError
from wakeful_backup.records import Chunk, Content, File, Folder, Link, Member

FOLDERS = ("plugins", "installed", "adapters", "persona", "data", "workspace", "workspaces")
_WORKED_IN = ("data", "workspace", "workspaces")
PERSONA = "persona.md"
ROOTS = (*FOLDERS, PERSONA)
CHUNK_BYTES = 1 << 20
_VENV_PARTS = {"pyvenv.cfg", ".gitignore", ".lock", "bin", "etc", "include", "lib", "lib64", "man", "share"}
_CACHE_TAG, _CACHE_SIGNATURE = "CACHEDIR.TAG", b"Signature: 8a477f597d28d172789f06886806bc55"


def paths_under(root: Path) -> Iterator[Path]:
    """Each folder before what is in it. No link is followed: a plugin could make one to a key."""
    pending = [root] if root.is_dir() else []
    while pending:
        for path in sorted(pending.pop().iterdir()):
            if path.name != "__pycache__":
                yield path
                if stat.S_ISDIR(path.lstat().st_mode):
                    pending.append(path)


def saved_paths(home: Path) -> Iterator[tuple[Path, os.stat_result]]:
    """The folders, links and files that an archive holds. What vanishes during the walk is passed over."""
    if (home / PERSONA).is_file():
        yield home / PERSONA, (home / PERSONA).stat()
    for root in FOLDERS:
        pending = [(home / root, (home / root).stat())] if (home / root).is_dir() else []
        while pending:
            for path, status in _entries(*pending.pop()):
                if stat.S_ISDIR(status.st_mode) and not _can_be_made_again(path, root):
                    yield path, status
                    pending.append((path, status))
                elif stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode):
                    yield path, status


def _entries(folder: Path, status: os.stat_result) -> list[tuple[Path, os.stat_result]]:
    """Empty if something else has taken the folder's place, which may be a link."""
    entries = []
    with suppress(FileNotFoundError, NotADirectoryError), ExitStack() as opened:
        opened.callback(os.close, descriptor := os.open(folder, os.O_RDONLY | os.O_DIRECTORY))
        if os.path.samestat(status, os.fstat(descriptor)):
            for name in sorted(os.listdir(descriptor)):  # noqa: PTH208
                with suppress(FileNotFoundError):
                    entries.append((folder / name, os.lstat(name, dir_fd=descriptor)))
    return entries


def read_files(home: Path) -> Iterator[Member]:
    for path, status in saved_paths(home):
        yield from read_path(home, path, status)


def read_path(home: Path, path: Path, status: os.stat_result) -> Iterator[Member]:
    """Raises FileNotFoundError if something else has taken a file's place, which may be a link to a key."""
    name = os.fsencode(path.relative_to(home))
    if stat.S_ISLNK(status.st_mode):
        yield Link(name, os.fsencode(path.readlink()))
    elif stat.S_ISDIR(status.st_mode):
        yield Folder(name)
    else:
        with os.fdopen(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
            if not os.path.samestat(status, os.fstat(file.fileno())):
                raise FileNotFoundError(path)
            yield File(name, status.st_mode & 0o777, status.st_mtime_ns)
            left = status.st_size  # or a log that grows might never end
            while data := file.read(min(left, CHUNK_BYTES)):
                left -= len(data)
                yield Chunk(data)


def _can_be_made_again(folder: Path, root: str) -> bool:
    """A venv among a plugin's own files stays, since Wakeful did not make it, and the plugin needs it."""
    with suppress(FileNotFoundError, NotADirectoryError):
        return folder.name == "__pycache__" or _is_cache(folder) or (root in _WORKED_IN and _is_venv(folder))
    return False


def _is_cache(folder: Path) -> bool:
    """By the Cache Directory Tagging Specification."""
    tag = folder / _CACHE_TAG
    if tag.is_symlink() or not tag.is_file():
        return False
    with tag.open("rb") as file:
        return file.read(len(_CACHE_SIGNATURE)) == _CACHE_SIGNATURE


def _is_venv(folder: Path) -> bool:
    """After `python -m venv .` a folder holds someone's work too, and is kept."""
    return (folder / "pyvenv.cfg").is_file() and {path.name for path in folder.iterdir()} <= _VENV_PARTS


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
