"""What the workspace held when it was last looked at. A file is copied when it is first seen, before any tool runs."""

import hashlib
import stat
import time
from collections.abc import Iterable
from typing import NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from wakeful_common.limits import MIB
from wakeful_common.store import Change
from wakeful_kernel.workspace.copies import Copies, digest_of
from wakeful_kernel.workspace.disk import Disk, Stamp
from wakeful_kernel.workspace.inotify import Stillness
from wakeful_kernel.workspace.nodes import OWNERS, Node, is_same, is_within, parents_of
from wakeful_protocol.spawning import SHARED_FOLDER

_TABLE = "workspace_index"
FILES_PER_LIMIT = 4  # so that one file cannot crowd all others out
_ALWAYS_READ_BYTES = MIB  # even if there is no room for a copy
_SECOND_NS = 10**9
_TICK_NS, _COARSE_TICK_NS = 20 * 10**6, 2 * _SECOND_NS


class _Row(Struct, array_like=True, gc=False):
    path: str
    node: Node
    stamp: Stamp | None


class Difference(NamedTuple):
    path: str
    before: Node | None
    after: Node | None
    changed_at: float  # 0 if the file system does not say
    is_revealed: bool  # its folder could not be listed before, so it may have been there all along


class Index:
    """Holds each path's node, and finds what has changed since."""

    def __init__(self, disk: Disk, copies: Copies, limit_bytes: int, workspace: str = OWNERS) -> None:
        self._disk, self._copies, self._limit_bytes = disk, copies, limit_bytes
        self.table = "_".join(filter(None, [_TABLE, *workspace.split("/")[:2]]))
        # A user has only 128 inotify instances, so each guest cannot have one.
        self.stillness = Stillness(disk.root, is_used=workspace in (OWNERS, SHARED_FOLDER))
        self.nodes: dict[str, Node] = {}
        self.marked: set[str] = set()
        self.stamps: dict[str, Stamp | None] = {}  # None where a later edit could leave the stamp as it is
        self._unkept: set[str] = set()
        self._closed: set[str] = set()
        self._unwritten: set[str] = set()

    def load(self, rows: Iterable[bytes]) -> None:
        """Blocks."""
        self._copies.load()
        for row in map(msgspec.json.Decoder(_Row).decode, rows):
            self._set(row.path, row.node)
            self.stamps[row.path] = row.stamp
        self._unkept = {path for path, node in self.nodes.items() if not self.is_kept(node)}
        self._unwritten.clear()

    @property
    def is_current(self) -> bool:
        """Whether `refresh` would find nothing to do, and open no marked file."""
        return self.stillness.holds and not self._unkept and all(map(self.stamps.get, self.marked))

    def is_kept(self, node: Node | None) -> bool:
        return node is None or node.kind != "file" or not node.size_bytes or node.content in self._copies

    def unkept_within(self, folders: list[str]) -> list[str]:
        """What could not be put back."""
        inside = (path for folder in folders for path in self._unkept | self._closed if is_within(path, folder))
        return sorted({*inside, *(folder for folder in folders if _is_below(folder, self._closed))})

    def mark(self, path: str, is_outside: bool = True) -> None:
        node = self.nodes.get(path)
        if node and node.kind == "file" and node.is_outside != is_outside:
            self._set(path, replace(node, is_outside=is_outside))

    def refresh(self) -> list[Difference]:
        """Blocks. An edited file keeps its mark."""
        self.stillness.before_look()
        now_ns, (found, folders, closed) = time.time_ns(), self._disk.listing()
        self.stillness.after_look(folders)
        was_closed, self._closed = self._closed, closed
        if found == self.stamps and not self._unkept:
            return []
        gone = [path for path in self.stamps.keys() - found.keys() if not _is_below(path, closed)]
        changed = {path for path, stamp in found.items() if stamp != self.stamps.get(path)}
        differences = [Difference(path, self.nodes[path], None, 0, False) for path in gone]
        for path in gone:
            self._set(path, None)
            del self.stamps[path]
        read = self._read_all(changed, {path: found[path] for path in changed | (self._unkept & found.keys())})
        for path, after in read.items():
            before, stamp = self.nodes.get(path), found[path]
            if before and before.is_outside and after.kind == "file":
                after = replace(after, is_outside=True)
            is_read_at_last = before and before.content == _name_if_unread(stamp) and before.mode == after.mode
            if not (is_same(before, after) or is_read_at_last):
                is_revealed = before is None and _is_below(path, was_closed)
                differences.append(Difference(path, before, after, stamp[4] / _SECOND_NS, is_revealed))
            self._set(path, after)
            self.stamps[path] = None if _is_recent(stamp, now_ns) else stamp
        self._unkept = {path for path in self._unkept | read.keys() if not self.is_kept(self.nodes.get(path))}
        return sorted(differences, key=lambda each: each.path)

    def take_unwritten(self) -> list[Change]:
        paths, self._unwritten = self._unwritten, set()
        return [
            Change(self.table, hashlib.sha256(path.encode()).hexdigest()[:32], self._row_of(path)) for path in paths
        ]

    def _row_of(self, path: str) -> bytes | None:
        return msgspec.json.encode(_Row(path, self.nodes[path], self.stamps[path])) if path in self.nodes else None

    def _set(self, path: str, node: Node | None) -> None:
        self._unwritten.add(path)
        (self.marked.add if node and node.is_outside else self.marked.discard)(path)
        if node:
            self.nodes[path] = node
        else:
            del self.nodes[path]

    def _read_all(self, changed: set[str], stamps: dict[str, Stamp]) -> dict[str, Node]:
        """The smallest first, so that as many as possible are kept."""
        held_bytes = sum(node.size_bytes for node in self.nodes.values())
        held_bytes -= sum(self.nodes[path].size_bytes for path in stamps if path in self.nodes)
        room_bytes, nodes = min(self._limit_bytes - held_bytes, self._copies.free_bytes()), {}
        for path, stamp in sorted(stamps.items(), key=lambda pair: pair[1][2]):
            fits = stamp[2] <= min(room_bytes, self._limit_bytes // FILES_PER_LIMIT)
            room_bytes -= stamp[2] * fits
            if path in changed or fits:
                nodes[path] = self._read(path, stamp, fits)
        self._copies.commit()
        return nodes

    def _read(self, path: str, stamp: Stamp, fits: bool) -> Node:
        mode, _, size_bytes, modified_ns, _ = stamp
        if stat.S_ISDIR(mode):
            return Node("folder", mode=stat.S_IMODE(mode))
        before, content = self.nodes.get(path), _name_if_unread(stamp)
        may_be_unchanged = before and before.size_bytes == size_bytes and not before.content.startswith("~")
        try:
            if stat.S_ISLNK(mode):
                return Node("link", self._disk.target_of(path))
            if not size_bytes:
                content = hashlib.sha256().hexdigest()
            elif fits or size_bytes <= _ALWAYS_READ_BYTES or may_be_unchanged:
                with self._disk.open(path) as file:
                    content = self._copies.add(file, size_bytes) if fits else digest_of(file, size_bytes)
        except OSError:
            if before and may_be_unchanged and before.modified_ns == modified_ns:  # only its mode has closed it
                content = before.content
        return Node("file", content, mode & 0o777, size_bytes, modified_ns)


def _name_if_unread(stamp: Stamp) -> str:
    return f"~{stamp[1]}-{stamp[2]}-{stamp[3]}"


def _is_recent(stamp: Stamp, now_ns: int) -> bool:
    """File times advance in ticks. Another edit of the same size within this one would not show."""
    changed_ns = stamp[4]
    return changed_ns > now_ns - (_TICK_NS if changed_ns % _SECOND_NS else _COARSE_TICK_NS)


def _is_below(path: str, folders: set[str]) -> bool:
    return bool(folders) and ("" in folders or not folders.isdisjoint(parents_of(path)))
