"""A health check that costs nothing: starting Python for one would take a second of CPU each time."""

import asyncio
import socket
from contextlib import suppress
from pathlib import Path

from wakeful_common.bus import Bus
from wakeful_common.errors import WakefulError
from wakeful_common.messages import Empty, liveness_of

_EVERY_S = 2


async def beat(bus: Bus, service: str, file: Path) -> None:
    async def echo(request: Empty) -> Empty:
        return request

    async with bus.serve(subject := liveness_of(service, socket.gethostname()), echo):
        while True:
            with suppress(WakefulError, OSError):
                await bus.call(subject, Empty(), timeout_s=10)
                await asyncio.to_thread(file.touch)
            await asyncio.sleep(_EVERY_S)
