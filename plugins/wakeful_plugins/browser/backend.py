"""The `browser` back end. It imports playwright only once it is called, since that is slow."""

import uuid
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, TypeVar

from wakeful_sdk import AddressGuard, Media

if TYPE_CHECKING:
    from .pool import SessionPool
    from .session import BrowserSession

_Result = TypeVar("_Result")


class SharedBrowser:
    """The session pool that all agents' back ends share."""

    def __init__(self, program: str, guard: AddressGuard) -> None:
        self._program, self._guard = program, guard
        self._pool: SessionPool | None = None

    def pool(self) -> "SessionPool":
        from .pool import SessionPool

        self._pool = self._pool or SessionPool(self._program, self._guard)
        return self._pool

    async def erase(self, user: str) -> None:
        """A guest's pages and cookies last as long as their sessions."""
        if self._pool:
            await self._pool.end_those_of(f"person:{user}")

    async def close(self) -> None:
        if self._pool:
            await self._pool.close()


class Chromium:
    """One agent's browser back end."""

    def __init__(self, shared: SharedBrowser) -> None:
        self._shared, self._agent = shared, uuid.uuid4().hex

    async def open(self, conversation: str, url: str) -> str:
        return await self._in(conversation, lambda session: session.open(url), may_begin=True)

    async def read(self, conversation: str) -> str:
        return await self._in(conversation, lambda session: session.read())

    async def click(self, conversation: str, ref: int, confirm: bool = False) -> str:
        return await self._in(conversation, lambda session: session.click(ref, confirm))

    async def type(self, conversation: str, ref: int, text: str, submit: bool = False, confirm: bool = False) -> str:
        return await self._in(conversation, lambda session: session.type(ref, text, submit, confirm))

    async def screenshot(self, conversation: str, full_page: bool = False) -> Media:
        return await self._in(conversation, lambda session: session.screenshot(full_page))

    async def _in(
        self, conversation: str, action: Callable[["BrowserSession"], Awaitable[_Result]], may_begin: bool = False
    ) -> _Result:
        return await self._shared.pool().run(f"{self._agent}/{conversation}", action, may_begin)
