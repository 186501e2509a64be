"""The folder of scheduled backups."""

import os
import time
from contextlib import suppress
from pathlib import Path

import msgspec

from wakeful_common.backups import BACKUP_SUFFIX, BACKUPS_FOLDER, FAILURE_FILE, kept_backups
from wakeful_common.disk import writing_privately
from wakeful_common.errors import NotFoundError, WakefulError
from wakeful_common.limits import MIB
from wakeful_common.messages import BackupFailure, KeptBackup, Piece, PieceRequest


def next_path(home: Path) -> Path:
    (folder := home / BACKUPS_FOLDER).mkdir(0o700, exist_ok=True)
    number = max((int(path.name[:6]) for path in kept_backups(home)), default=0) + 1
    return folder / f"{number:06}-{time.strftime('%Y-%m-%dT%H%MZ', time.gmtime())}{BACKUP_SUFFIX}"


def newest_age_s(home: Path) -> float:
    """Endless if there is none, or if the clock has gone back past it."""
    with suppress(IndexError, OSError):
        if (age_s := time.time() - kept_backups(home)[0].stat().st_mtime) > -60:
            return age_s
    return float("inf")


def describe(home: Path) -> list[KeptBackup]:
    from wakeful_backup.archive import is_encrypted  # heavy

    kept = []
    for path in kept_backups(home):
        with suppress(OSError, WakefulError), path.open("rb") as file:
            status = os.fstat(file.fileno())
            kept.append(KeptBackup(path.name, status.st_mtime, status.st_size, is_encrypted(file)))
    return kept


def read_piece(home: Path, request: PieceRequest) -> Piece:
    path = home / BACKUPS_FOLDER / request.name
    if path in kept_backups(home):
        with suppress(FileNotFoundError), path.open("rb") as file:
            return Piece(os.pread(file.fileno(), MIB, request.offset), os.fstat(file.fileno()).st_size)
    raise NotFoundError(f"There is no backup {request.name[:80]!r}.")


def rotate(home: Path, keep: int) -> None:
    for path in kept_backups(home)[keep:]:
        path.unlink(missing_ok=True)


def record_failure(home: Path, failure: BackupFailure | None) -> None:
    """As far as it can: the cause may be this very disk."""
    path = home / BACKUPS_FOLDER / FAILURE_FILE
    with suppress(OSError):
        if not failure:
            path.unlink()
            return
        path.parent.mkdir(0o700, exist_ok=True)
        with writing_privately(path) as file:
            file.write(msgspec.json.encode(failure))
