"""One Socket Mode connection."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from slack_sdk.socket_mode.aiohttp import SocketModeClient
from slack_sdk.socket_mode.response import SocketModeResponse

from wakeful_sdk import ToolError

from .web_api import WebApi, explained, proxy_for

_OPENING_TIMEOUT_S = 15
_SILENT = logging.Logger("slack socket", logging.CRITICAL)  # the library would log the address, with its ticket


class Connection(SocketModeClient):
    """A Socket Mode client that gives its frames in order, and ends when it breaks.

    The library's own handles them all at once, and reconnects unseen, so that nothing would be caught up on.
    """

    def __init__(self, api: WebApi, app_token: str, url: str) -> None:
        super().__init__(app_token, _SILENT, api)
        self.wss_uri, self.proxy = url, proxy_for(url)
        self._frames: asyncio.Queue[str | None] = asyncio.Queue()

    async def next_frame(self) -> str:
        if (frame := await self._frames.get()) is None:
            raise ToolError("the connection to Slack was lost")
        return frame

    async def acknowledge(self, envelope_id: str) -> None:
        with suppress(ConnectionError):  # the frames that have come are still worth reading
            await self.send_socket_mode_response(SocketModeResponse(envelope_id))

    async def enqueue_message(self, message: str) -> None:
        if message:
            self._frames.put_nowait(message)

    async def connect_to_new_endpoint(self, force: bool = False) -> None:
        self._frames.put_nowait(None)


@asynccontextmanager
async def connected(api: WebApi, app_token: str) -> AsyncIterator[Connection]:
    with explained("app_token"):
        connection = Connection(api, app_token, (await api.apps_connections_open(app_token=app_token))["url"])
    try:
        try:
            await asyncio.wait_for(connection.connect(), _OPENING_TIMEOUT_S)  # type: ignore[no-untyped-call]
        except TimeoutError:
            raise ToolError("Slack's Web API answers, but its WebSocket cannot be opened") from None
        yield connection
    finally:
        await connection.close()  # type: ignore[no-untyped-call]
