"""How `wakeful backup` gets a new archive from a Wakeful whose stores only its own process can read."""

import asyncio
import base64
from collections.abc import AsyncGenerator

import msgspec
from fastapi import APIRouter, Response

from wakeful_common.bus import Bus
from wakeful_common.errors import WakefulError
from wakeful_common.messages import STREAM_ARCHIVE, ArchiveRequest
from wakeful_webui.routes import Body, Text
from wakeful_webui.waiting import KEEP_ALIVE, KEEP_ALIVE_S, EventStream


class NewArchive(Body):
    passphrase: Text | None
    with_keys: bool


def archive_routes(bus: Bus, closing: asyncio.Event) -> APIRouter:
    router = APIRouter()

    @router.post("/api/v1/backups/archive", include_in_schema=False)
    async def stream_archive(body: NewArchive) -> Response:
        return EventStream(_events(bus, ArchiveRequest(body.passphrase, body.with_keys)), closing)

    return router


async def _events(bus: Bus, request: ArchiveRequest) -> AsyncGenerator[bytes]:
    """Any number of `data`, and then `saved` or `failed`. A client that leaves ends the backup."""
    events: asyncio.Queue[tuple[bytes, bytes]] = asyncio.Queue(1)

    async def make() -> None:
        try:
            saved = await bus.stream(
                STREAM_ARCHIVE, request, lambda data: events.put((b"data", base64.b64encode(data)))
            )
            await events.put((b"saved", msgspec.json.encode(saved)))
        except WakefulError as error:
            await events.put((b"failed", msgspec.json.encode(str(error))))

    making, name = asyncio.create_task(make()), b"data"
    try:
        while name == b"data":
            try:
                async with asyncio.timeout(KEEP_ALIVE_S):
                    name, data = await events.get()
            except TimeoutError:
                yield KEEP_ALIVE
            else:
                yield b"event: %s\ndata: %s\n\n" % (name, data)
    finally:
        making.cancel()
