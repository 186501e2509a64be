"""The log on disk: a file of JSON lines for each month, in UTC."""

import mmap
import os
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from itertools import groupby
from pathlib import Path

import msgspec

from wakeful_sdk import AuditEntry, sync_folder, write_whole


class LogFiles:
    """Appends entries to the monthly files, and reads them back."""

    def __init__(self, folder: Path, keep_months: int) -> None:
        self._folder, self._keep_months = folder, keep_months

    def append(self, entries: list[AuditEntry]) -> None:
        """Durably, and leaving out what a failure has brought again."""
        last = next(self.newest_first(), None)
        # Numbers start over with a new journal, so the last one written is looked for, and not compared with.
        again = next(
            (n + 1 for n, each in enumerate(entries) if last and (each.number, each.at) == (last.number, last.at)), 0
        )
        newest = max((path.name for path in self._files()), default="")  # a clock that is set back must not reorder it
        for name, group in groupby(entries[again:], lambda entry: max(newest, _file_for(entry))):
            with (self._folder / name).open("a+b") as file:
                is_torn = file.tell() and os.pread(file.fileno(), 1, file.tell() - 1) != b"\n"
                file.write(b"\n" * bool(is_torn) + msgspec.json.Encoder().encode_lines(group))
                file.flush()
                os.fsync(file.fileno())
            if name != newest:
                self._begin_month()

    def erase(self, user: str) -> None:
        """Their entries go, and so does any line that a crash has torn, since nobody can tell whose it was."""
        for path in self._files():
            lines = path.read_bytes().splitlines(keepends=True)
            if len(kept := [line for line in lines if _is_anothers(line, user)]) < len(lines):
                write_whole(path, b"".join(kept))

    def newest_first(self) -> Iterator[AuditEntry]:
        for path in reversed(self._files()):
            for line in _lines_backwards(path):
                with suppress(ValueError):  # torn by a crash, and written again
                    yield msgspec.json.decode(line, type=AuditEntry)

    def _files(self) -> list[Path]:
        return sorted(self._folder.glob("audit-????-??.jsonl"))

    def _begin_month(self) -> None:
        for path in self._files()[: -self._keep_months - 1] if self._keep_months else ():
            path.unlink()
        sync_folder(self._folder)


def _is_anothers(line: bytes, user: str) -> bool:
    try:
        return msgspec.json.decode(line, type=AuditEntry).sender.user != user
    except ValueError:
        return False


def _file_for(entry: AuditEntry) -> str:
    return f"audit-{datetime.fromtimestamp(entry.at, UTC):%Y-%m}.jsonl"


def _lines_backwards(path: Path) -> Iterator[bytes]:
    if path.stat().st_size:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            end = len(data)
            while end > 0:
                start = data.rfind(b"\n", 0, end - 1) + 1
                yield data[start:end]
                end = start
