"""Putting files back. Those of a read-only folder, as compose mounts from the host, are set aside for the owner."""

import filecmp
import os
from contextlib import suppress
from pathlib import Path

from wakeful_backup.files import FOLDERS, PERSONA, paths_under
from wakeful_backup.records import Chunk, File, Folder, Link, Member

ASIDE = "unplaced"


def read_only_roots(home: Path) -> list[str]:
    return [root for root in FOLDERS if (home / root).is_dir() and not os.access(home / root, os.W_OK)]


class FileRestorer:
    """Writes an archive's files, folders and links into a new data folder, which is to replace `home`."""

    def __init__(self, new_home: Path, home: Path) -> None:
        self._new_home, self._home, self._read_only = new_home, home, read_only_roots(home)
        self._files: dict[Path, File] = {}
        self._links: dict[Path, Link] = {}
        self._current = new_home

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
        aside = self._new_home / ASIDE
        for root in self._read_only:
            _drop_what_is_there(aside / root, self._home / root)
        with suppress(OSError):
            aside.rmdir()
        return [self._home / ASIDE / root for root in self._read_only if (aside / root).exists()]

    def _destination(self, name: str) -> Path:
        if name == PERSONA and "persona" in self._read_only:  # in the home, it would hide the one on the host
            name = f"persona/{PERSONA}"
        return self._new_home / (ASIDE if name.partition("/")[0] in self._read_only else "") / name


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
