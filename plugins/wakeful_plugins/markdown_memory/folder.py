"""Each scope's files. They are the only truth: what is held here is checked against them at every call."""

import hashlib
import os
import re
import shutil
import threading
from collections import defaultdict
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from wakeful_sdk import Document, SavedText, sync_folder

from .front_matter import parse, render
from .ranking import terms_of

_FILE_LIMIT_BYTES = 8 * 1024 * 1024
_SEARCHED_CHARS = 200_000  # so that no one file takes longer than a recall may
_ID_LIMIT_CHARS = 200
_DRAFT = ".draft"

_writing = threading.Lock()  # readers take none, so that a recall never waits for a long store


class Note(NamedTuple):
    document: Document
    terms: frozenset[str]


class _File(NamedTuple):
    stamp: tuple[int, int, int]  # when it changed, its size and its inode
    note: Note | None  # None if it cannot be read


def safe_name(text: str) -> str:
    """The words are for people. The hash keeps names apart, also where the file system ignores case."""
    words = "-".join(re.findall(r"[^\W_]+", text.lower()))[:40]
    return f"{words}_{hashlib.sha256(os.fsencode(text)).hexdigest()[:20]}"


class Folder:
    """One scope's memory files, and a cache of what they hold."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._files: dict[str, _File] = {}

    def notes(self) -> dict[str, Note]:
        """By id. Of files that share one, the last to change counts."""
        return {note.document.id: note for _, note in self._scan()}

    def write(self, documents: list[Document]) -> None:
        with _writing:
            self._path.mkdir(exist_ok=True)
            names = self._names_by_id()
            for document in documents:
                with (self._path / _DRAFT).open("wb") as draft:
                    draft.write(render(document).encode())
                    draft.flush()
                    os.fsync(draft.fileno())
                (self._path / _DRAFT).replace(self._path / (name := _file_name(document.id)))
                self._unlink(names[document.id] - {name})  # the owner had renamed or copied it
            sync_folder(self._path)
            sync_folder(self._path.parent)

    def delete(self, ids: list[str]) -> None:
        with _writing:
            names = self._names_by_id()
            for id in ids:  # a file that cannot be read, or a draft that a crash left, may hold the text too
                self._unlink({*names[id], _file_name(id), _DRAFT})
            if self._path.exists():
                sync_folder(self._path)

    def erase(self) -> None:
        with _writing:
            if self._path.exists():
                shutil.rmtree(self._path)
                sync_folder(self._path.parent)

    def _unlink(self, names: set[str]) -> None:
        for name in names:
            (self._path / name).unlink(missing_ok=True)

    def _names_by_id(self) -> defaultdict[str, set[str]]:
        names = defaultdict[str, set[str]](set)
        for name, note in self._scan():
            names[note.document.id].add(name)
        return names

    def _scan(self) -> list[tuple[str, Note]]:
        """Each file is kept as soon as it is read, so a scan that a time-out cuts short still helps the next."""
        found: dict[str, _File] = {}
        with suppress(FileNotFoundError), os.scandir(self._path) as entries:
            for entry in entries:
                with suppress(OSError):  # deleted just now, or a link that leads nowhere
                    if entry.name.lower().endswith(".md") and not entry.name.startswith(".") and entry.is_file():
                        found[entry.name] = self._files[entry.name] = self._current(entry)
        self._files = dict(found)
        oldest_first = sorted(found.items(), key=lambda pair: pair[1].stamp)
        return [(name, file.note) for name, file in oldest_first if file.note]

    def _current(self, entry: os.DirEntry[str]) -> _File:
        status = entry.stat()
        stamp = (status.st_ctime_ns, status.st_size, status.st_ino)
        if (known := self._files.get(entry.name)) and known.stamp == stamp:
            return known
        try:
            return _File(stamp, _read(Path(entry.path), status))
        except (OSError, ValueError) as error:
            print(f"{self._path.name}/{entry.name!r} is skipped: {error}")
            return _File(stamp, None)


class Folders:
    """The folder of each scope.

    Only one that exists is held, since every resident brings a scope of its own, and most store nothing.
    """

    def __init__(self, root: Path) -> None:
        self._root = root
        self._held: dict[str, Folder] = {}

    def of(self, scope: str) -> Folder:
        path = self._root / (scope if scope in ("owner", "household") else safe_name(scope))
        return self._held.setdefault(scope, Folder(path)) if path.exists() else Folder(path)

    def erase(self, scope: str) -> None:
        self.of(scope).erase()
        self._held.pop(scope, None)


def _read(path: Path, status: os.stat_result) -> Note:
    if status.st_size > _FILE_LIMIT_BYTES:
        raise ValueError(f"it is over {_FILE_LIMIT_BYTES:,} bytes")
    name = path.name if path.name.isprintable() and len(path.name) <= _ID_LIMIT_CHARS else safe_name(path.name)
    saved = SavedText(path.read_bytes(), errors="replace")  # a stored memory may hold any character
    if saved.note:
        print(f"{path.parent.name}/{path.name!r}: {saved.note}")
    document = parse(saved.text, name, datetime.fromtimestamp(status.st_mtime, UTC))
    return Note(document, terms_of(f"{document.speaker or ''} {document.text[:_SEARCHED_CHARS]}"))


def _file_name(id: str) -> str:
    return f"{safe_name(id)}.md"
