"""The conversations' sessions, in one Chromium that is started when it is needed."""

import asyncio
import contextvars
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TypeVar

from playwright.async_api import Error

from wakeful_sdk import AddressGuard, ToolError

from .process import ChromiumProcess
from .proxy import Proxy
from .session import BrowserSession
from .tabs import NO_PAGE, summary_of

_Result = TypeVar("_Result")

_SESSION_LIMIT = 4
_ACTION_S, _CONTEXT_S = 60, 15


class SessionPool:
    """Opens, limits and closes the conversations' browser sessions."""

    def __init__(self, program: str, guard: AddressGuard) -> None:
        self._program, self._guard = program, guard
        self._process: ChromiumProcess | None = None
        self._sessions: dict[str, BrowserSession] = {}  # the least recently used first
        self._changing = asyncio.Lock()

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
            if self._process and not await self._process.answers():
                await self.close()
            if key not in self._sessions and not may_begin:
                raise ToolError(NO_PAGE)
            self._sessions[key] = self._sessions.pop(key) if key in self._sessions else await self._begin()
            return self._sessions[key]

    async def _begin(self) -> BrowserSession:
        if not self._process:
            process = ChromiumProcess()
            await process.start(self._program)
            self._process = process
        while len(self._sessions) >= _SESSION_LIMIT:
            idle = next((key for key, session in self._sessions.items() if not session.lock.locked()), None)
            if idle is None:
                raise ToolError("the browser is busy with other conversations; try again shortly")
            with suppress(Error, TimeoutError):
                await asyncio.wait_for(self._sessions.pop(idle).close(), _CONTEXT_S)
        proxy = Proxy(self._guard)
        proxy_url = await proxy.start()
        try:
            return BrowserSession(await asyncio.wait_for(self._process.new_context(proxy_url), _CONTEXT_S), proxy)
        except (Error, TimeoutError):
            proxy.close()
            raise ToolError("Chromium is not responding; try again") from None

    async def close(self) -> None:
        process, self._process = self._process, None
        while self._sessions:
            self._sessions.popitem()[1].proxy.close()
        if process:
            await process.close()
