"""The live feed. It is a preview: nothing is replayed, and a message's own route is the record."""

import asyncio
from collections.abc import AsyncGenerator

import msgspec
from fastapi import APIRouter, Request, Response

from wakeful_common.bus import Bus
from wakeful_common.errors import WakefulError
from wakeful_common.messages import EVENTS, Event
from wakeful_webui.callers import Caller, caller_of, holder_of
from wakeful_webui.waiting import KEEP_ALIVE, KEEP_ALIVE_S, EventStream

BACKLOG_LIMIT_EVENTS = 10_000


def event_routes(bus: Bus, closing: asyncio.Event) -> APIRouter:
    router = APIRouter(prefix="/api/v1")

    @router.get("/events", response_class=Response, responses={200: {"content": {"text/event-stream": {}}}})
    async def events(request: Request) -> Response:
        return EventStream(_feed(bus, caller_of(request)), closing)

    return router


async def _feed(bus: Bus, caller: Caller) -> AsyncGenerator[bytes]:
    backlog: asyncio.Queue[Event] = asyncio.Queue()
    has_overflowed = False

    def add(event: Event) -> None:
        nonlocal has_overflowed
        has_overflowed |= backlog.qsize() >= BACKLOG_LIMIT_EVENTS
        if not has_overflowed and caller.guest in (None, event.sender.user):
            backlog.put_nowait(event)

    async with bus.subscribe(EVENTS, add):
        yield b"retry: 1000\n\n"  # also tells the client that nothing from here on is missed
        while not has_overflowed:  # a reader that falls behind is cut off, rather than sent a feed with holes
            try:
                async with asyncio.timeout(KEEP_ALIVE_S):
                    chunk = _framed(await backlog.get())
            except TimeoutError:
                chunk = KEEP_ALIVE
            try:
                if caller.guest is not None:  # a revoked sign-in hears nothing more
                    await holder_of(caller.token, bus)
            except WakefulError:
                return
            yield chunk


def _framed(event: Event) -> bytes:
    data: dict[str, object] = {"id": event.id, "user": event.sender.user}
    where = {"group": event.sender.group, "topic": event.topic, "aside": event.is_aside}
    data |= {name: value for name, value in where.items() if value}
    if event.state:
        data |= msgspec.structs.asdict(event.state)
    elif event.text:
        data["name" if event.type == "tool" else "text"] = event.text
    return b"event: %s\ndata: %s\n\n" % (event.type.encode(), msgspec.json.encode(data))
