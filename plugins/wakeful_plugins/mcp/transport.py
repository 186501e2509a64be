"""The way to one server, and why it failed."""

import os
import re
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any, Self

import httpx2
from mcp import MCPError, StdioServerParameters, stdio_client
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError

from wakeful_sdk import Plugin

from .config import Server
from .logs import lines_to

_EVENT_LIMIT_BYTES = 64 * 1024 * 1024
_HTTP_TIMEOUT = httpx2.Timeout(30, read=None)  # a stream may be silent for ever, and each request has its own limit
_LAST_WORDS_LIMIT_CHARS = 300
_SIGNS_OF_SSE = (400, 404, 405)


class Transport:
    """The streams of one connection to a server, and the reason why they failed."""

    def __init__(self, plugin: Plugin, name: str, server: Server, *, is_sse: bool) -> None:
        self._plugin, self._name, self._server, self.is_sse = plugin, name, server, is_sse
        self._last_words, self._status = "", 200

    @property
    def suggests_sse(self) -> bool:
        return self._server.type is None and self._status in _SIGNS_OF_SSE

    @asynccontextmanager
    async def open(self, on_end: Callable[[], None]) -> AsyncIterator[tuple[Any, Any]]:
        server = self._server
        async with AsyncExitStack() as stack:
            if not server.url:
                streams = stdio_client(self._program(), stack.enter_context(lines_to(self._log)))
            elif self.is_sse:
                streams = sse_client(server.url, httpx_client_factory=self._http, max_sse_event_size=_EVENT_LIMIT_BYTES)
            else:
                http = await stack.enter_async_context(self._http())
                streams = streamable_http_client(server.url, http_client=http, max_sse_event_size=_EVENT_LIMIT_BYTES)
            incoming, outgoing = await stack.enter_async_context(streams)
            yield _Watched(incoming, on_end), outgoing

    def explain(self, error: BaseException) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        cause = " ".join(str(error).split()) or type(error).__name__
        if isinstance(error, TimeoutError):
            cause = f"it did not answer within {self._server.connect_timeout_s:g} s"
        elif self._status in (401, 403):
            cause = f"it answered HTTP {self._status}, so check its headers"
        elif isinstance(error, httpx2.HTTPStatusError):  # its own words have the URL in
            cause = f"it answered HTTP {error.response.status_code}"
        elif self._status >= 400 and isinstance(error, MCPError):
            cause = f"it answered HTTP {self._status}: {cause}"
        elif isinstance(error, OSError) and error.filename:
            hint = " (the sandbox allows only system folders and the workspace)" * isinstance(error, PermissionError)
            cause = f"{error.filename}: {error.strerror}{hint}"
        if self._last_words and isinstance(error, ConnectionClosedError | TimeoutError):
            cause += f". It last wrote: {self._last_words}"
        return self._server.masked(cause)

    def _program(self) -> StdioServerParameters:
        server, workspace = self._server, self._plugin.workspace.root

        def expanded(value: object) -> str:
            return str(value).replace("${workspaceFolder}", str(workspace))

        return StdioServerParameters(
            command=expanded(server.command),
            args=list(map(expanded, server.args)),
            # The sandbox has left only TMPDIR, proxies and the like in ours.
            env=dict(os.environ) | {name: expanded(value) for name, value in server.variables.items()},
            # Not the workspace by default: npx and python -m would run what the agent has put there.
            cwd=workspace / expanded(server.cwd) if server.cwd else self._plugin.data_dir,
        )

    def _log(self, line: str) -> None:
        line = self._server.masked(line)
        print(f"{self._name}: {line}")
        # Node and npm follow an error with lines that say less.
        if _names_error(line) or not _names_error(self._last_words):
            self._last_words = line.strip()[:_LAST_WORDS_LIMIT_CHARS]

    def _http(self, headers: object = None, timeout: object = None, auth: object = None) -> httpx2.AsyncClient:
        async def note(response: httpx2.Response) -> None:
            if response.request.method == "POST" or self.is_sse:  # a server may refuse the other methods
                self._status = response.status_code

        own = {name: value.strip() for name, value in self._server.headers.items()}
        return httpx2.AsyncClient(headers=own, timeout=_HTTP_TIMEOUT, event_hooks={"response": [note]})


def _names_error(line: str) -> bool:
    return bool(re.search(r"Error\b|\bE[A-Z]{4,}\b|Permission denied", line))


class _Watched:
    """A stream that tells when it has ended, which the library's client keeps to itself until the next request."""

    def __init__(self, stream: Any, on_end: Callable[[], None]) -> None:
        self._stream, self._on_end = stream, on_end

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def __aiter__(self) -> Any:
        return aiter(self._stream)

    async def __aenter__(self) -> Self:
        await self._stream.__aenter__()
        return self

    async def __aexit__(self, *details: object) -> None:
        self._on_end()
        await self._stream.__aexit__(*details)
