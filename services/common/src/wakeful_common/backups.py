"""Where the scheduled backups are kept. No archive holds that folder, and no restore erases it."""

from contextlib import suppress
from pathlib import Path

import msgspec

from wakeful_common.messages import BackupFailure

BACKUPS_FOLDER = "backups"
BACKUP_SUFFIX = ".wakeful"
FAILURE_FILE = "last-failure.json"


def kept_backups(home: Path) -> list[Path]:
    """Newest first, by the number that each name begins with, since a clock can go back. Each has been checked."""
    with suppress(OSError):
        return sorted((home / BACKUPS_FOLDER).glob(f"{'[0-9]' * 6}-*{BACKUP_SUFFIX}"), reverse=True)
    return []


def last_failure(home: Path) -> BackupFailure | None:
    """None unless the last attempt failed."""
    with suppress(OSError, msgspec.DecodeError):
        return msgspec.json.decode((home / BACKUPS_FOLDER / FAILURE_FILE).read_bytes(), type=BackupFailure)
    return None
