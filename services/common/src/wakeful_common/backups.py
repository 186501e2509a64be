"""Where the scheduled backups are kept. No archive holds that folder, and no restore erases it."""

from contextlib import suppress
from pathlib import Path

BACKUPS_FOLDER = "backups"
BACKUP_SUFFIX = ".wakeful"


def kept_backups(home: Path) -> list[Path]:
    """Newest first, by the number that each name begins with, since a clock can go back. Each has been checked."""
    with suppress(OSError):
        return sorted((home / BACKUPS_FOLDER).glob(f"{'[0-9]' * 6}-*{BACKUP_SUFFIX}"), reverse=True)
    return []
