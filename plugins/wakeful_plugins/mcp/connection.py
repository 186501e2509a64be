"""Keeps one server connected and its tools on offer, for ever. No failure gets out of here."""

import asyncio
import random
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from mcp import Client, MCPError
from mcp.client.subscriptions import ListenNotSupportedError
from mcp.types import METHOD_NOT_FOUND, CallToolResult, Tool, ToolListChangedNotification

from wakeful_sdk import Media, Plugin, ToolError

from .config import Server
from .listing import ToolListRepair
from .offers import TOOL_LIMIT, OfferedTools
from .results import result_of
from .transport import Transport

_FIRST_PAUSE_S, _LONGEST_PAUSE_S, _STEADY_AFTER_S = 0.5, 60, 30
_CHECK_EVERY_S, _CHECK_AT_MOST_EVERY_S = 60, 0.5
_AWAIT_RECONNECTION_S = 5
_PAGE_LIMIT = 500


class Connection:
    """The connection to one MCP server, which is made again whenever it ends."""

    def __init__(self, plugin: Plugin, name: str, server: Server, report: Callable[[str, str | None], None]) -> None:
        self._plugin, self._name, self._server, self._report = plugin, name, server, report
        self._offers = OfferedTools(plugin, name, server, self._call)
        self._listing = ToolListRepair()
        self._live: tuple[Client, Transport] | None = None
        self._connected_at: float | None = None
        self._problem = "it is connecting"
        self._is_up, self._needs_check = asyncio.Event(), asyncio.Event()
        self._calls: set[asyncio.Task[CallToolResult]] = set()

    async def keep(self) -> None:
        pause_s = _FIRST_PAUSE_S
        while True:
            self._connected_at = None
            self._problem = await self._until_failure()
            self._report(self._name, self._problem)
            if self._connected_at and time.monotonic() - self._connected_at > _STEADY_AFTER_S:
                pause_s = _FIRST_PAUSE_S
            await asyncio.sleep(pause_s * random.uniform(0.75, 1))
            pause_s = min(2 * pause_s, _LONGEST_PAUSE_S)

    async def _until_failure(self) -> str:
        transport = Transport(self._plugin, self._name, self._server, is_sse=self._server.type == "sse")
        problem = await self._serve(transport)
        if transport.suggests_sse and not self._connected_at:
            older = await self._serve(Transport(self._plugin, self._name, self._server, is_sse=True))
            return older if self._connected_at else problem
        return problem

    async def _serve(self, transport: Transport) -> str:
        """One connection's life. Gives what ended it."""
        client = Client(
            transport.open(on_end=self._needs_check.set),
            mode="legacy" if transport.is_sse else "auto",
            message_handler=self._notice,
            middleware=[self._listing],
            cache=None,
            validate_tool_results=False,  # the call has had its effect, so any result is better than none
        )
        try:
            async with asyncio.timeout(self._server.connect_timeout_s) as connecting, client:
                connecting.reschedule(None)
                self._live, self._connected_at = (client, transport), time.monotonic()
                self._is_up.set()
                listening = asyncio.create_task(self._listen(client))
                try:
                    while True:
                        await self._check(client)
                finally:
                    self._live, self._problem = None, "it stopped answering"
                    self._is_up.clear()
                    listening.cancel()
        except Exception as error:
            return transport.explain(error)
        return "the connection ended"

    async def _check(self, client: Client) -> None:
        """Listing is also the heartbeat: the newer protocol has no ping."""
        self._needs_check.clear()
        was_busy = bool(self._calls)
        try:
            async with asyncio.timeout(self._server.connect_timeout_s):
                tools = await _tools_of(client)
        except TimeoutError:
            if was_busy or self._calls:  # many servers do one thing at a time
                return
            raise
        self._report(self._name, await asyncio.to_thread(self._offers.update, tools, self._listing.left_out))
        await asyncio.sleep(_CHECK_AT_MOST_EVERY_S)
        with suppress(TimeoutError):
            async with asyncio.timeout(_CHECK_EVERY_S):
                await self._needs_check.wait()

    async def _notice(self, message: object) -> None:
        if isinstance(message, ToolListChangedNotification):
            self._needs_check.set()

    async def _listen(self, client: Client) -> None:
        """Since 2026-07-28, a server tells of changes only those who subscribe."""
        pause_s = _FIRST_PAUSE_S
        while (tools := client.server_capabilities.tools) and tools.list_changed:
            try:
                async with client.listen(tools_list_changed=True) as changes:
                    self._needs_check.set()  # for a change that came before the subscription
                    async for _ in changes:
                        self._needs_check.set()
            except ListenNotSupportedError:
                return
            except Exception:  # the check finds out whether the server is gone
                self._needs_check.set()
            await asyncio.sleep(pause_s)
            pause_s = min(2 * pause_s, _LONGEST_PAUSE_S)

    async def _call(self, tool: str, arguments: dict[str, Any]) -> str | list[str | Media]:
        with suppress(TimeoutError):
            async with asyncio.timeout(_AWAIT_RECONNECTION_S):
                await self._is_up.wait()
        if self._live is None:
            raise ToolError(f"the MCP server {self._name} is down, so try later: {self._problem}")
        client, transport = self._live
        # In a task of its own: telling a stuck server of a stop can take so long that Wakeful would kill the plugin.
        call = asyncio.create_task(client.call_tool(tool, arguments))
        self._calls.add(call)
        call.add_done_callback(self._forget)
        try:
            result = await asyncio.shield(call)
        except Exception as error:
            raise ToolError(f"the MCP server {self._name} failed the call: {transport.explain(error)}") from None
        finally:
            call.cancel()
        return result_of(result, self._server)

    def _forget(self, call: asyncio.Task[CallToolResult]) -> None:
        self._calls.discard(call)
        if call.cancelled() or call.exception():
            self._needs_check.set()


async def _tools_of(client: Client) -> list[Tool]:
    tools: dict[str, Tool] = {}
    cursors: list[str | None] = [None]
    while len(cursors) <= _PAGE_LIMIT and len(tools) <= TOOL_LIMIT:
        try:
            page = await client.list_tools(cursor=cursors[-1])
        except MCPError as error:
            if error.code == METHOD_NOT_FOUND and not client.server_capabilities.tools:
                break
            raise
        tools |= {tool.name: tool for tool in page.tools}
        if page.next_cursor in cursors:  # the end, or a server that goes round in circles
            break
        cursors.append(page.next_cursor)
    return list(tools.values())
