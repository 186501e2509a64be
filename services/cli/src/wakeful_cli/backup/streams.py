"""Where an archive goes to and comes from: a file, or `-`."""

import os
import shutil
import stat
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from wakeful_backup.files import ROOTS, paths_under
from wakeful_backup.placing import ASIDE
from wakeful_common.disk import writing_privately
from wakeful_common.errors import InvalidError
from wakeful_common.home import prepare_home


@contextmanager
def writing(name: str, home: Path) -> Iterator[IO[bytes]]:
    """A file is private, and appears whole or not at all."""
    if name == "-":
        _refuse_terminal(sys.stdout)
        yield sys.stdout.buffer
        return
    path = _outside_the_files(name, home)
    if not path.parent.is_dir() or (path.exists() and not path.is_file()):
        raise InvalidError(f"{name} is not the name of a file in a folder that exists.")
    with writing_privately(path) as file:
        yield file


@contextmanager
def reading(name: str, home: Path) -> Iterator[IO[bytes]]:
    """An archive is read twice, so what comes through a pipe is kept in a file with no name."""
    if name == "-":
        _refuse_terminal(sys.stdin)
        _refuse_redirection_from_the_files(home)
    else:
        _outside_the_files(name, home)
    with sys.stdin.buffer if name == "-" else Path(name).open("rb") as source:
        if source.seekable():
            yield source
            return
        prepare_home(home)
        with tempfile.TemporaryFile(dir=home) as copy:
            shutil.copyfileobj(source, copy)
            yield copy


def _outside_the_files(name: str, home: Path) -> Path:
    path = Path(name).resolve()
    for root in (*ROOTS, ASIDE):
        if path.is_relative_to((home / root).resolve()):
            raise InvalidError(f"Keep the archive outside {home / root}, which a restore erases.")
    return path


def _refuse_redirection_from_the_files(home: Path) -> None:
    if stat.S_ISREG((source := os.fstat(sys.stdin.fileno())).st_mode):
        for root in (*ROOTS, ASIDE):
            for path in paths_under(home / root):
                if os.path.samestat(source, path.lstat()):
                    _outside_the_files(str(path), home)


def _refuse_terminal(stream: IO[str]) -> None:
    if stream.isatty():
        raise InvalidError("With -, the archive needs a pipe or a redirection, and `docker compose run` needs -T.")
