"""The conversations' sessions, each in a Chromium of its own that is started when it is needed."""

import asyncio
import contextvars
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from playwright.async_api import Error

from wakeful_sdk import AddressGuard, ToolError

from .process import ChromiumProcess
from .proxy import Proxy
from .session import BrowserSession
from .tabs import NO_PAGE, summary_of

_Result = TypeVar("_Result")

_SESSION_LIMIT = 4
_ACTION_S, _IDLE_S = 60, 900


def _log_unless_driver_died(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    """Playwright then leaves a failed future unread. The next call starts Chromium again."""
    if "Connection closed while reading from the driver" not in str(context.get("exception")):
        loop.default_exception_handler(context)


class SessionPool:
    """Opens, limits and closes the conversations' browser sessions."""

    def __init__(self, program: str, guard: AddressGuard) -> None:
        self._program, self._guard = program, guard
        self._sessions: dict[str, BrowserSession] = {}  # the least recently used first
        self._idle_timers: dict[str, asyncio.Task[None]] = {}
        self._changing = asyncio.Lock()
        asyncio.get_running_loop().set_exception_handler(_log_unless_driver_died)

    async def run(self, key: str, action: Callable[[BrowserSession], Awaitable[_Result]], may_begin: bool) -> _Result:
        # An empty context is no call's, so stopping this one kills no process that is started there.
        finding = asyncio.create_task(self._session(key, may_begin), context=contextvars.Context())
        finding.add_done_callback(lambda task: task.cancelled() or task.exception())
        session = await asyncio.shield(finding)
        async with session.lock:
            try:
                async with asyncio.timeout(_ACTION_S):
                    return await action(session)
            except TimeoutError:
                await session.tabs.close_all()
                raise ToolError("the page has stopped responding, so it was closed") from None
            except Error as error:
                raise ToolError(f"the browser failed: {summary_of(error)}. Open the page again") from None

    async def _session(self, key: str, may_begin: bool) -> BrowserSession:
        async with self._changing:
            if key in self._sessions and not await self._sessions[key].process.answers():
                await self._end(key)
            if key not in self._sessions and not may_begin:
                raise ToolError(NO_PAGE)
            self._sessions[key] = self._sessions.pop(key) if key in self._sessions else await self._begin()
            if timer := self._idle_timers.get(key):
                timer.cancel()
            self._idle_timers[key] = asyncio.create_task(self._end_when_idle(key))
            return self._sessions[key]

    async def _begin(self) -> BrowserSession:
        while len(self._sessions) >= _SESSION_LIMIT:
            idle = next((key for key, session in self._sessions.items() if not session.lock.locked()), None)
            if idle is None:
                raise ToolError("the browser is busy with other conversations; try again shortly")
            await self._end(idle)
        process, proxy = ChromiumProcess(), Proxy(self._guard)
        return BrowserSession(process, await process.start(self._program, proxy), proxy)

    async def _end_when_idle(self, key: str) -> None:
        await asyncio.sleep(_IDLE_S)
        async with self._sessions[key].lock, self._changing:
            await self._end(key)

    async def _end(self, key: str) -> None:
        if (timer := self._idle_timers.pop(key)) is not asyncio.current_task():
            timer.cancel()
        await self._sessions.pop(key).process.close()

    async def end_those_of(self, conversation: str) -> None:
        async with self._changing:
            for key in [key for key in self._sessions if key.partition("/")[2] == conversation]:
                await self._end(key)

    async def close(self) -> None:
        await asyncio.gather(*map(self._end, list(self._sessions)))
