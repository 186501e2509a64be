"""Tells Wakeful which files a command changes, so that they are not taken for those of another task's command."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from wakeful_sdk import Plugin

_READ_BYTES = 1 << 16  # all that a pipe holds


@asynccontextmanager
async def tracing(plugin: Plugin) -> AsyncIterator[int]:
    """Gives a descriptor to write the paths to, each with a NUL after it."""
    await plugin.note_changes([])
    (reading, writing), loop, rest = os.pipe(), asyncio.get_running_loop(), b""

    def pass_on() -> None:
        nonlocal rest
        with suppress(BlockingIOError):
            *paths, rest = (rest + os.read(reading, _READ_BYTES)).split(b"\0")
            plugin.note_changes([path.decode(errors="replace") for path in paths])

    os.set_blocking(reading, False)
    loop.add_reader(reading, pass_on)
    try:
        yield writing
    finally:
        loop.remove_reader(reading)
        pass_on()
        os.close(reading)
        os.close(writing)
    await plugin.note_changes([])  # once this is answered, the last paths have arrived
