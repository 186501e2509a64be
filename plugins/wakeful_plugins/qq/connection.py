"""One connection to the forward WebSocket, which carries both events and actions."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import aiohttp
import msgspec

from wakeful_sdk import ToolError
from wakeful_sdk.chat import Chat

from .actions import Actions, DisconnectedError, FailedError, Json

_REFUSED = "NapCat refuses the token; copy it from the WebSocket server's settings"
_USUAL_HEARTBEAT_S = 30
_BACKLOG = 10_000
_FRAME_LIMIT_BYTES = 16 * 1024 * 1024


class Events:
    """One connection's events. They queue, so that handling one can wait for the answer to an action."""

    def __init__(self, actions: Actions) -> None:
        self._actions = actions
        self._queue: asyncio.Queue[Json | DisconnectedError] = asyncio.Queue()
        self._heartbeat_s: float = _USUAL_HEARTBEAT_S

    async def next(self) -> Json:
        while True:
            try:
                event = await asyncio.wait_for(self._queue.get(), 2.5 * self._heartbeat_s)
            except TimeoutError:
                await self._probe()
                continue
            if isinstance(event, DisconnectedError):
                raise event
            return event

    async def read(self, socket: aiohttp.ClientWebSocketResponse, chat: Chat) -> None:
        why = "NapCat closed the connection"
        try:
            async for message in socket:
                if message.type == aiohttp.WSMsgType.ERROR:
                    break
                with chat.reading():
                    frame = msgspec.json.decode(message.data, type=Json)
                    if "post_type" in frame:
                        self._take(frame)
                    elif frame.get("retcode") in (1401, 1403) and not frame.get("echo"):
                        why = _REFUSED  # NapCat accepts the handshake first
                        break
                    else:
                        self._actions.answer(frame)
                if self._queue.qsize() > _BACKLOG:
                    why = "events came faster than they were taken"
                    break
        finally:
            self._actions.close(why)
            self._queue.put_nowait(DisconnectedError(why))

    def _take(self, event: Json) -> None:
        if event.get("meta_event_type") == "heartbeat":
            self._heartbeat_s = min(max(event["interval"] / 1000, 0.5), 120)
        self._queue.put_nowait(event)

    async def _probe(self) -> None:
        """Heartbeats can be turned off, so their absence alone proves nothing."""
        try:
            await self._actions.call("get_status", timeout_s=max(3, self._heartbeat_s / 2))
        except FailedError:
            raise DisconnectedError("NapCat has gone silent: it sends no heartbeat, and does not answer") from None


@asynccontextmanager
async def connect(url: str, token: str, actions: Actions, chat: Chat) -> AsyncIterator[Events]:
    async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=20)) as session:
        try:
            socket = await session.ws_connect(
                url, headers={"Authorization": f"Bearer {token.strip()}"}, max_msg_size=_FRAME_LIMIT_BYTES
            )
        except (aiohttp.ClientError, TimeoutError) as error:  # whose words may hold the token
            status = error.status if isinstance(error, aiohttp.ClientResponseError) else None
            detail = f"HTTP {status}" if status else type(error).__name__
            why = _REFUSED if status in (401, 403) else f"NapCat's WebSocket server cannot be reached ({detail})"
            actions.close(why)
            raise ToolError(why) from None
        events = Events(actions)
        actions.open(socket.send_str)
        reader = asyncio.create_task(events.read(socket, chat))
        try:
            yield events
        finally:  # with no closing handshake, which a silent server would hold up
            reader.cancel()
            await asyncio.wait([reader])
