"""Backups of a running Wakeful, and the holds on the kernel's writes that make one consistent."""

from typing import Literal

from msgspec import Struct

from wakeful_common.bus import Empty, Endpoint, StreamEndpoint

HOLD_LAPSES_S = 5

HeldWrites = Literal["memory", "journal"]


class Hold(Struct, frozen=True):
    id: str
    writes: HeldWrites


class ArchiveRequest(Struct):
    passphrase: str | None
    with_keys: bool


class Saved(Struct):
    counts: dict[str, int]  # by the kind of record
    left_out: list[str]  # the names of keys
    unsettled: list[str] = []  # files that never stopped changing


class BackupSchedule(Struct):
    every_hours: int = 24  # 0 is off
    keep: int = 7


class ScheduleChange(Struct):
    """What is None stays as it is. An empty passphrase removes the one that is set."""

    every_hours: int | None
    keep: int | None
    passphrase: str | None


class KeptBackup(Struct):
    name: str
    at: float
    size_bytes: int
    is_encrypted: bool


class BackupFailure(Struct):
    at: float
    cause: str


class Backups(Struct):
    schedule: BackupSchedule
    passphrase: Literal["none", "saved", "environment"]
    is_running: bool
    failure: BackupFailure | None  # of the last attempt
    kept: list[KeptBackup]  # newest first


class PieceRequest(Struct):
    name: str
    offset: int


class Piece(Struct):
    data: bytes
    size_bytes: int  # of the whole archive


TAKE_HOLD = Endpoint("kernel", "hold.take", Hold, Empty)  # answers once the writes under way have ended
RENEW_HOLD = Endpoint("kernel", "hold.renew", Hold, Empty)  # this and the next fail if it has lapsed
RELEASE_HOLD = Endpoint("kernel", "hold.release", Hold, Empty)

STREAM_ARCHIVE = StreamEndpoint("backups", "stream", ArchiveRequest, bytes, Saved)
GET_BACKUPS = Endpoint("backups", "get", Empty, Backups)
SCHEDULE_BACKUPS = Endpoint("backups", "schedule", ScheduleChange, Backups)
BEGIN_BACKUP = Endpoint("backups", "begin", Empty, Backups)
READ_BACKUP = Endpoint("backups", "read", PieceRequest, Piece)
