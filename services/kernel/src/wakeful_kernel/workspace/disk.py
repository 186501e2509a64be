"""Lists, reads and writes the workspace.

The kernel can reach what plugins cannot, and they can swap any folder for a link at any time. So each path is opened
one name at a time, and no link is ever followed.
"""

import errno
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from wakeful_kernel.workspace.nodes import Node, from_disk, to_disk

DEPTH_LIMIT = 100
_AS_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
_KINDS = (stat.S_IFREG, stat.S_IFLNK)

Stamp = tuple[int, int, int, int, int]  # mode, inode, size, mtime and ctime; a folder has only the first


class Listing(NamedTuple):
    stamps: dict[str, Stamp]  # pipes, sockets and devices are left out
    folders: list[str]  # with the workspace itself
    closed: set[str]  # the folders that could not be listed


class Disk:
    """The workspace's folder. Every method blocks."""

    def __init__(self, root: Path) -> None:
        self.root = root

    def listing(self) -> Listing:
        found = Listing({}, [], set())
        _list(found, None, str(self.root), "")
        return found if os.path.lexists(self.root) else Listing({}, [""], set())

    def paths_meant_by(self, name: str) -> set[str]:
        """A tool may change a link, or what the link leads to."""
        given = Path(name)
        parent = self.real_path_of(str(given.parent))
        itself = None if parent is None else "/".join(Path(parent, given.name).parts)
        return {path for path in (self.real_path_of(name), itself) if path is not None}

    def real_path_of(self, name: str) -> str | None:
        """None if it leads out of the workspace."""
        try:
            return from_disk("/".join(Path(os.path.realpath(self.root / name)).relative_to(self.root).parts))
        except (ValueError, RecursionError):
            return None

    def open(self, path: str) -> BinaryIO:
        with self._parent(path) as (folder, name):
            descriptor = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
        if not stat.S_ISREG(os.fstat(descriptor).st_mode):
            os.close(descriptor)
            raise OSError(errno.EINVAL, "Not a file")
        return os.fdopen(descriptor, "rb")

    def target_of(self, path: str) -> str:
        with self._parent(path) as (folder, name):
            return from_disk(os.readlink(name, dir_fd=folder))

    def remove(self, path: str, present: Node) -> None:
        """A folder must be empty."""
        with self._changing(path, present) as (folder, name):
            (os.rmdir if present.kind == "folder" else os.unlink)(name, dir_fd=folder)

    def put(self, path: str, present: Node | None, wanted: Node, fill: Callable[[Node, BinaryIO], None]) -> None:
        """Whole or not at all. `fill` writes a node's content to a file."""
        with self._changing(path, present) as (folder, name):
            if wanted.kind == "folder":
                if present and present.kind != "folder":
                    os.unlink(name, dir_fd=folder)
                with suppress(FileExistsError):
                    os.mkdir(name, dir_fd=folder)
                try:
                    os.chmod(name, wanted.mode, dir_fd=folder, follow_symlinks=False)
                except (NotImplementedError, ValueError):  # how Python says that it has become a link
                    raise OSError(errno.ENOTDIR, "Not a folder") from None
                return
            draft = f".draft-{os.urandom(6).hex()}"
            try:
                _write(folder, draft, wanted, fill)
                if present and present.kind == "folder":
                    os.rmdir(name, dir_fd=folder)
                os.rename(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
            finally:
                with suppress(FileNotFoundError):
                    os.unlink(draft, dir_fd=folder)

    @contextmanager
    def _changing(self, path: str, present: Node | None) -> Iterator[tuple[int, str]]:
        """Refuses if something other than `present` has come there since it was listed."""
        with self._parent(path, is_made=True) as (folder, name), ExitStack() as after:
            with suppress(FileNotFoundError):
                status = os.lstat(name, dir_fd=folder)
                is_expected = present and (present.kind != "file" or present.modified_ns == status.st_mtime_ns)
                if not (is_expected or stat.S_ISDIR(status.st_mode)):
                    raise OSError(errno.EBUSY, "It is being changed")
            if not (mode := os.fstat(folder).st_mode) & stat.S_IWUSR:
                os.fchmod(folder, mode | stat.S_IWUSR)
                after.callback(os.fchmod, folder, mode)
            yield folder, name
            with suppress(OSError):  # some shared file systems cannot
                os.fsync(folder)

    @contextmanager
    def _parent(self, path: str, is_made: bool = False) -> Iterator[tuple[int, str]]:
        *folders, name = to_disk(path).split("/")
        with ExitStack() as opened:
            opened.callback(os.close, folder := os.open(self.root, _AS_FOLDER))
            for each in folders:
                if is_made:
                    with suppress(FileExistsError):
                        os.mkdir(each, dir_fd=folder)
                opened.callback(os.close, folder := os.open(each, _AS_FOLDER, dir_fd=folder))
            yield folder, name


def _list(found: Listing, parent: int | None, name: str, path: str) -> None:
    """Every call of a workspace tool runs this twice, so the loop is kept lean."""
    stamps, prefix, folders = found.stamps, path and f"{path}/", []
    found.folders.append(path)
    try:
        if path.count("/") >= DEPTH_LIMIT:
            raise OSError(errno.ELOOP, "Too deep")
        folder = os.open(name, _AS_FOLDER, dir_fd=parent)
        try:
            for each in os.listdir(folder):  # noqa: PTH208 - Path cannot list a descriptor
                try:
                    status = os.lstat(each, dir_fd=folder)
                except FileNotFoundError:
                    continue
                mode, child = status.st_mode, prefix + (each if each.isascii() else from_disk(each))
                if (kind := stat.S_IFMT(mode)) in _KINDS:
                    stamps[child] = mode, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
                elif kind == stat.S_IFDIR:
                    stamps[child] = mode, 0, 0, 0, 0
                    folders.append((each, child))
            for each, child in folders:
                _list(found, folder, each, child)
        finally:
            os.close(folder)
    except OSError:
        found.closed.add(path)


def _write(folder: int, name: str, node: Node, fill: Callable[[Node, BinaryIO], None]) -> None:
    if node.kind == "link":
        os.symlink(to_disk(node.content), name, dir_fd=folder)
        return
    with os.fdopen(os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=folder), "wb") as file:
        fill(node, file)
        file.flush()
        os.fchmod(file.fileno(), node.mode)
        os.utime(file.fileno(), ns=(node.modified_ns, node.modified_ns))
        os.fsync(file.fileno())
