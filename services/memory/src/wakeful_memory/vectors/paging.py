"""Gives back memory that the embedded engine has touched and does not need."""

import ctypes
import os
import sys
from contextlib import suppress
from pathlib import Path

_MADV_PAGEOUT = 21  # nothing is lost by it: a page that is wanted again is read from its file


def release_unneeded(shard: Path) -> None:
    if sys.platform == "linux":
        with suppress(OSError):  # no descriptor is free, and this only saves memory
            _release_payload_indexes(shard)
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):  # glibc keeps what is freed, unless it is asked
        trim(0)


def _release_payload_indexes(shard: Path) -> None:
    """The engine touches their files whole as it opens them: 47 MiB, even when they are empty."""
    madvise, folder = ctypes.CDLL(None).madvise, os.fsencode(shard.resolve()) + b"/"
    for mapping in Path("/proc/self/maps").read_bytes().splitlines():
        if folder in mapping and b"/payload_index/" in mapping:
            start, end = (int(address, 16) for address in mapping.split()[0].split(b"-"))
            madvise(ctypes.c_void_p(start), ctypes.c_size_t(end - start), _MADV_PAGEOUT)
