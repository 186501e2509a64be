"""Reading an archive to its end before anything is changed."""

import struct
from collections import Counter
from collections.abc import Callable
from typing import IO, NamedTuple

import msgspec

from wakeful_backup.archive import DamagedError, read_archive
from wakeful_backup.encryption import Keys, unlock
from wakeful_backup.files import PathCheck
from wakeful_backup.records import End, Point
from wakeful_backup.sealed import secret_names


class Checked(NamedTuple):
    counts: Counter[type]
    keys: Keys
    missing: list[str]  # the names of the keys to enter again


def check(file: IO[bytes], ask_passphrase: Callable[[], str | None]) -> Checked:
    paths, counts = PathCheck(), Counter[type]()
    for record in read_archive(file):
        if isinstance(record, End):
            end = record
            continue
        paths.see(record)
        counts[type(record)] += 1
        if isinstance(record, Point):
            try:
                record.entry()
            except (msgspec.DecodeError, struct.error):
                raise DamagedError("a memory in it cannot be read") from None
    keys = Keys(None, [])
    if end.keys and (passphrase := ask_passphrase()):
        keys = unlock(end.keys, passphrase, end.checksum)
    present = {name for row in keys.rows for name in secret_names(row)}
    return Checked(counts, keys, [name for name in end.key_names if name not in present])
