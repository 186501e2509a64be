"""The memory that the kernel shares with one plugin: superblock, stage area, arena and ring.

Either side may find anything at all in it. So each keeps the layout and its counts to itself, checks every offset that
it is given, and copies bytes out before it looks at them.
"""

import fcntl
import mmap
import os
import struct
import sys
from typing import NamedTuple

from wakeful_protocol.ring import Ring

MAGIC = b"WAKEFUL1"
FIELD_COUNT = 13

_KIB, _MIB = 1024, 1024 * 1024
_SUPERBLOCK_BYTES = 4 * _KIB
_SUPERBLOCK = struct.Struct(f"<8sQ{FIELD_COUNT}Q")
_COUNT = struct.Struct("<Q")


class ProtocolError(Exception):
    """The other side has broken the rules, so nothing more that it says can be trusted."""


class Layout(NamedTuple):
    """The superblock's fields, in order."""

    size: int
    stage_offset: int
    stage_size: int
    stage_taken: int
    down_offset: int
    down_size: int
    down_taken: int
    up_offset: int
    up_size: int
    up_taken: int
    ring_offset: int
    ring_slots: int
    slot_size: int


def plan(stage: int = 2 * _MIB, arena_half: int = 9 * _MIB, ring_slots: int = 256, slot_size: int = 4 * _KIB) -> Layout:
    down = _SUPERBLOCK_BYTES + stage
    up, ring = down + arena_half, down + 2 * arena_half
    areas = (_SUPERBLOCK_BYTES, stage, 0, down, arena_half, 0, up, arena_half, 0)
    return Layout(ring + ring_slots * slot_size, *areas, ring, ring_slots, slot_size)


class Area:
    """One side places byte strings, end to end. Once the other has taken them all, it starts again at the front."""

    def __init__(self, memory: mmap.mmap, layout: Layout, name: str) -> None:
        self._memory = memory
        self._start: int = getattr(layout, f"{name}_offset")
        self._end: int = self._start + getattr(layout, f"{name}_size")
        self._taken_at = len(MAGIC) + _COUNT.size * (1 + Layout._fields.index(f"{name}_taken"))
        self._next: int = self._start
        self._count = 0  # placed or taken, by this side

    def place(self, data: bytes) -> int | None:
        """Its offset, or None if there is no room now."""
        if _COUNT.unpack_from(self._memory, self._taken_at)[0] == self._count:
            self._next = self._start
        offset = self._next
        if offset + len(data) > self._end:
            return None
        self._memory[offset : offset + len(data)] = data
        self._next += len(data)
        self._count += 1
        return offset

    def holds(self, offset: int, length: int) -> bool:
        return length > 0 and self._start <= offset <= self._end - length

    def take(self, offset: int, length: int) -> bytes:
        data = self._memory[offset : offset + length]
        self._count += 1
        _COUNT.pack_into(self._memory, self._taken_at, self._count)
        return data


class Region:
    """One side's mapping of the shared memory, divided into its areas and its ring."""

    def __init__(self, memory: mmap.mmap, layout: Layout) -> None:
        self._memory = memory
        self.stage, self.down, self.up = (Area(memory, layout, name) for name in ("stage", "down", "up"))
        self.ring = Ring(memory, layout.ring_offset, layout.ring_slots, layout.slot_size)

    @classmethod
    def create(cls, layout: Layout) -> tuple["Region", int]:
        """With the descriptor to pass on, which the caller closes. Raises OSError if the memory cannot be had."""
        descriptor = _reserve(layout.size)
        try:
            memory = mmap.mmap(descriptor, layout.size)
        except OSError:
            os.close(descriptor)
            raise
        _SUPERBLOCK.pack_into(memory, 0, MAGIC, FIELD_COUNT, *layout)
        return cls(memory, layout), descriptor

    @classmethod
    def attach(cls, descriptor: int) -> "Region":
        memory = mmap.mmap(descriptor, 0)
        magic, field_count, *fields = _SUPERBLOCK.unpack_from(memory)
        if magic != MAGIC or field_count < FIELD_COUNT:
            raise ProtocolError(f"the shared region is {magic!r} with {field_count} fields, which this SDK cannot read")
        return cls(memory, Layout(*fields))

    def check(self) -> None:
        if self._memory[: len(MAGIC)] != MAGIC:
            raise ProtocolError("it wrote over the superblock of its shared region")

    def close(self) -> None:
        self._memory.close()


def _reserve(size: int) -> int:
    """Every page is there from the start, and on Linux the size is sealed, so that no access can raise SIGBUS."""
    if sys.platform == "linux":
        descriptor = os.memfd_create("wakeful-region", os.MFD_CLOEXEC | os.MFD_ALLOW_SEALING)
        try:
            os.posix_fallocate(descriptor, 0, size)
            fcntl.fcntl(descriptor, fcntl.F_ADD_SEALS, fcntl.F_SEAL_SHRINK | fcntl.F_SEAL_GROW | fcntl.F_SEAL_SEAL)
        except OSError:
            os.close(descriptor)
            raise
        return descriptor
    import tempfile  # with what it imports, most of a megabyte in every plugin

    with tempfile.TemporaryFile() as file:
        file.write(bytes(size))
        file.flush()
        return os.dup(file.fileno())
