"""One connection to the gateway at a time, which resumes the last session if it can.

discord.py's `Client.connect` is not used: it reconnects with no pause and no count of sessions, and hides that it does.
"""

import asyncio
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import discord
from discord.gateway import DiscordWebSocket, ReconnectWebSocket
from yarl import URL

from wakeful_sdk import ToolError
from wakeful_sdk.chat import Marks

from .rest import REFUSED_TOKEN, Rest, explained

_EVENTS = ("READY", "RESUMED", "MESSAGE_CREATE", "INTERACTION_CREATE")
_REASONS = {
    4004: REFUSED_TOKEN,
    4011: "Discord refuses a bot that is in so many servers unless it is sharded, which this plugin does not do",
    4014: "Discord refuses the Message Content intent; turn it on under Bot, Privileged Gateway Intents, "
    "in the Developer Portal, or set groups=off",
}
_SESSION_IS_OVER = (4007, 4009)
_KEEPS_THE_SESSION = 4000  # 1000 would end it
_RESUME_TRIES = 5
_HANDSHAKE_TIMEOUT_S = 60
_IDENTIFY_GAP_S = 5.5
_UNPACED_IDENTIFIES, _RESERVED_IDENTIFIES = 50, 100


class Gateway:
    """The gateway connection, and the session that it can resume."""

    def __init__(self, rest: Rest, marks: Marks, on_event: Callable[[str, Any], None]) -> None:
        self._rest, self._marks, self._on_event = rest, marks, on_event
        self._session: dict[str, Any] = {}
        self._failed_tries = 0

    async def run(self) -> None:
        """Returns when a connection that worked has ended in the ordinary way."""
        client = await self._rest.client()
        # Events are taken raw: the library's caches are not needed, and one odd event would end its connection.
        client._connection.parsers = {name: partial(self._take, name) for name in _EVENTS}
        if self._failed_tries >= _RESUME_TRIES:
            self._session = {}
        options = self._session or {"gateway": await self._admission(), "initial": True}
        self._failed_tries += 1
        socket = None
        try:
            with explained():
                socket = await asyncio.wait_for(DiscordWebSocket.from_client(client, **options), _HANDSHAKE_TIMEOUT_S)
                while True:
                    await socket.poll_event()
        except ReconnectWebSocket:
            if self._failed_tries:
                raise ToolError("Discord's gateway closed the connection before it was ready") from None
        except discord.ConnectionClosed as error:
            raise ToolError(_REASONS.get(error.code, f"Discord's gateway closed with code {error.code}")) from None
        finally:
            if socket:
                self._session = _session_of(socket)
                await socket.close(_KEEPS_THE_SESSION)

    def _take(self, name: str, data: Any) -> None:
        if name in ("READY", "RESUMED"):
            self._failed_tries = 0
        self._on_event(name, data)

    async def _admission(self) -> URL:
        """The gateway's address, once a session may begin. Discord resets the token of a bot that begins too many."""
        about = await self._rest.call("GET", "/gateway/bot")
        limit, marks = about["session_start_limit"], self._marks
        reset_s, spare = limit["reset_after"] / 1000, limit["remaining"] - _RESERVED_IDENTIFIES
        is_paced = limit["total"] - limit["remaining"] >= _UNPACED_IDENTIFIES
        gap_s = max(_IDENTIFY_GAP_S, reset_s / max(spare, 1) if is_paced else 0)
        wait_s = gap_s - abs(time.time() - marks.get("identified at", 0))
        if spare <= 0 or wait_s > _IDENTIFY_GAP_S:
            raise ToolError(
                f"only {limit['remaining']} of Discord's {limit['total']} daily sessions are left, "
                f"so the next waits for {reset_s if spare <= 0 else wait_s:.0f} s"
            )
        await asyncio.sleep(wait_s)
        marks.set("identified at", time.time())
        return URL(about["url"])


def _session_of(socket: DiscordWebSocket) -> dict[str, Any]:
    if not socket.session_id or socket.socket.close_code in (*_SESSION_IS_OVER, *_REASONS):
        return {}
    return {"resume": True, "gateway": socket.gateway, "session": socket.session_id, "sequence": socket.sequence}
