"""Putting files back. Those of a read-only folder, as compose mounts from the host, are set aside for the owner."""

import filecmp
import itertools
import os
import shutil
from contextlib import suppress
from pathlib import Path

from wakeful_backup.files import FOLDERS, PERSONA, paths_under
from wakeful_backup.records import Chunk, File, Folder, Link, Member
from wakeful_common.disk import sync

ASIDE = "unplaced"


class FileRestorer:
    """Writes an archive's files, folders and links into the data folder."""

    def __init__(self, home: Path) -> None:
        self._home = home
        self._read_only = [root for root in FOLDERS if (home / root).exists() and not os.access(home / root, os.W_OK)]
        self._writable = [home / root for root in FOLDERS if root not in self._read_only]
        self._files: dict[Path, File] = {}
        self._links: dict[Path, Link] = {}
        self._current = home

    def holds_files(self) -> bool:
        paths = (path for root in self._writable for path in paths_under(root))
        return (self._home / PERSONA).exists() or any(path.is_symlink() or not path.is_dir() for path in paths)

    def linked_roots(self) -> list[Path]:
        """Those that hold files, which lie outside the home."""
        return [root for root in self._writable if root.is_symlink() and any(paths_under(root))]

    def erase(self) -> None:
        """The roots themselves stay, since each may be a link or a mount."""
        inside = [path for root in self._writable if root.is_dir() for path in root.iterdir()]
        for path in (*inside, self._home / PERSONA, self._home / ASIDE):
            if path.is_dir() and not path.is_symlink():
                for each in itertools.chain([path], paths_under(path)):
                    if each.is_dir() and not each.is_symlink():
                        each.chmod(0o700)  # a read-only folder cannot be emptied
                shutil.rmtree(path)
            else:
                path.unlink(missing_ok=True)

    def place(self, member: Member) -> None:
        if isinstance(member, Chunk):
            with self._current.open("ab") as file:
                file.write(member.data)
            return
        path = self._destination(os.fsdecode(member.path))
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(member, Folder):
            path.mkdir()
        elif isinstance(member, Link):
            self._links[path] = member
        elif path in self._files:  # both places for a persona were used, and the first is the one that counts
            self._current = Path(os.devnull)
        else:
            path.touch(0o600, exist_ok=False)
            self._current, self._files[path] = path, member

    def finish(self) -> list[Path]:
        """Returns the folders that were set aside. Links come last, so that nothing is written through one."""
        for path, file in self._files.items():
            path.chmod(file.mode)
            os.utime(path, ns=(file.modified_ns, file.modified_ns))
        for path, link in self._links.items():
            path.symlink_to(os.fsdecode(link.target))
        for root in self._read_only:
            _drop_what_is_there(self._home / ASIDE / root, self._home / root)
        with suppress(OSError):
            (self._home / ASIDE).rmdir()
        written = (path for root in (*self._writable, self._home / ASIDE) for path in (root, *paths_under(root)))
        for path in (*written, self._home / PERSONA, self._home):
            if path.exists() and not path.is_symlink():
                sync(path)
        return [folder for root in self._read_only if (folder := self._home / ASIDE / root).exists()]

    def _destination(self, name: str) -> Path:
        if name == PERSONA and "persona" in self._read_only:  # in the home, it would hide the one on the host
            name = f"persona/{PERSONA}"
        return self._home / ASIDE / name if name.partition("/")[0] in self._read_only else self._home / name


def _drop_what_is_there(aside: Path, root: Path) -> None:
    for path in reversed([aside, *paths_under(aside)]):
        there = root / path.relative_to(aside)
        with suppress(OSError):  # it is not there, or it is a folder with something left in it
            if path.is_symlink():
                if path.readlink() == there.readlink():
                    path.unlink()
            elif path.is_dir():
                path.rmdir()
            elif filecmp.cmp(path, there, shallow=False):
                path.unlink()
