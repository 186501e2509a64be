"""Responses that last: they end when their client hangs up, or when the server shuts down."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Coroutine
from contextlib import aclosing, suppress
from typing import Any, TypeVar

from fastapi import Response
from starlette.types import Receive, Scope, Send

from wakeful_common.errors import UnavailableError

_Result = TypeVar("_Result")

KEEP_ALIVE_S = 5
KEEP_ALIVE = b": keep-alive\n\n"


class HungUpError(UnavailableError):
    pass


async def while_connected(receive: Receive, closing: asyncio.Event, work: Coroutine[Any, Any, _Result]) -> _Result:
    """Raises HungUpError if the client leaves first, and UnavailableError if the server does."""

    async def hang_up() -> None:
        while (await receive())["type"] != "http.disconnect":
            pass

    working, leaving = asyncio.create_task(work), asyncio.create_task(hang_up())
    tasks: list[asyncio.Task[Any]] = [working, leaving, asyncio.create_task(closing.wait())]
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
    if working.done():
        return working.result()
    raise HungUpError("The client hung up.") if leaving.done() else UnavailableError("Wakeful is shutting down.")


class EventStream(Response):
    """A response of server-sent events."""

    media_type = "text/event-stream"

    def __init__(
        self,
        chunks: AsyncGenerator[bytes],
        closing: asyncio.Event,
        on_hang_up: Callable[[], Awaitable[None]] | None = None,
    ) -> None:
        self._chunks, self._closing, self._on_hang_up = chunks, closing, on_hang_up
        self.status_code, self.background = 200, None
        self.init_headers({"X-Accel-Buffering": "no"})  # or nginx would hold the stream back

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def pump() -> None:
            async with aclosing(self._chunks):
                async for chunk in self._chunks:
                    await send({"type": "http.response.body", "body": chunk, "more_body": True})

        await send({"type": "http.response.start", "status": self.status_code, "headers": self.raw_headers})
        with suppress(UnavailableError):
            try:
                await while_connected(receive, self._closing, pump())
            except HungUpError:
                if self._on_hang_up:
                    await self._on_hang_up()
                return
        await send({"type": "http.response.body"})
