"""Numbered records in fixed slots. The writer never waits: it overwrites, and a checksum tells the reader so."""

import mmap
import struct
import zlib

_HEADER = struct.Struct("<QII")  # number, length, checksum


class Ring:
    """The ring buffer in shared memory through which events reach a plugin."""

    def __init__(self, memory: mmap.mmap, offset: int, slots: int, slot_size: int) -> None:
        self._memory, self._offset, self._slot_size = memory, offset, slot_size
        self.slots = slots
        self.record_limit_bytes = slot_size - _HEADER.size
        self.last = 0  # the number of the newest record that this side has written

    def write(self, record: bytes) -> None:
        if len(record) > self.record_limit_bytes:
            raise ValueError(f"a record of {len(record):,} bytes does not fit in a slot")
        self.last += 1
        slot = _HEADER.pack(self.last, len(record), _checksum(self.last, record)) + record
        start = self._start_of(self.last)
        self._memory[start : start + len(slot)] = slot

    def read(self, number: int) -> bytes | None:
        """None if it has been overwritten, even in part."""
        start = self._start_of(number)
        slot = self._memory[start : start + self._slot_size]
        found, length, checksum = _HEADER.unpack_from(slot)
        record = slot[_HEADER.size : _HEADER.size + length]
        return record if (found, length, checksum) == (number, len(record), _checksum(number, record)) else None

    def _start_of(self, number: int) -> int:
        return self._offset + number % self.slots * self._slot_size


def _checksum(number: int, record: bytes) -> int:
    return zlib.crc32(number.to_bytes(8, "little") + record)
