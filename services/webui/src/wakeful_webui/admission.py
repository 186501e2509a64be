"""Bounds the requests that each person has open, and the large replies that are in memory for them."""

import re
from collections import Counter, defaultdict
from contextlib import AsyncExitStack
from functools import partial

from starlette.datastructures import QueryParams
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from wakeful_common.errors import QueueFullError
from wakeful_webui.callers import OWNER, Party, party_of
from wakeful_webui.connections import connection_limit
from wakeful_webui.problems import problem
from wakeful_webui.shares import Shares

_LASTING_PATHS = ("/api/v1/events", "/v1/chat/completions")
_LARGE_REPLIES = re.compile(r"/api/v1/(memory/media|memory/documents|me/export|history)")
_LARGE_REPLIES_AT_ONCE = 2
_PIECE_BYTES = 64 * 1024


class Admission:
    """ASGI middleware that counts each person's open requests, and refuses those over their part of the connections."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._open = Counter[tuple[Party, bool]]()
        self._replies: dict[str, Shares] = defaultdict(lambda: Shares(_LARGE_REPLIES_AT_ONCE, "downloads"))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if (party := party_of(scope)) is None:
            await self._app(scope, receive, send)
            return
        async with AsyncExitStack() as held:
            try:
                await self._admit(scope, party, held)
            except QueueFullError as error:
                await problem(error.code, str(error))(scope, receive, send)
            else:
                await self._app(scope, receive, partial(_send_in_pieces, send))

    async def _admit(self, scope: Scope, party: Party, held: AsyncExitStack) -> None:
        """Those that last are counted apart, so that someone who has too many can still stop a task."""
        waits = scope["query_string"] and QueryParams(scope["query_string"]).get("wait", "").strip("0.")
        is_lasting = scope["path"] in _LASTING_PATHS or bool(waits)
        limit = connection_limit() // (8 if party != OWNER else 2 if is_lasting else 4)
        if self._open[key := (party, is_lasting)] >= max(limit, 1):
            what = "event streams and waiting requests" if is_lasting else "requests"
            raise QueueFullError(f"You have {self._open[key]} {what} open, which is the limit. Close some first.")
        self._open[key] += 1
        held.callback(self._open.subtract, [key])
        if scope["method"] == "GET" and (route := _LARGE_REPLIES.match(scope["path"])):
            await held.enter_async_context(self._replies[route[1]].taking(party, 1))


async def _send_in_pieces(send: Send, message: Message) -> None:
    """So a request stays open, and counted, until its client has taken the reply."""
    body = message.get("body", b"")
    last = max(len(body) - _PIECE_BYTES, 0)
    for start in range(0, last, _PIECE_BYTES):
        await send({**message, "body": body[start : min(start + _PIECE_BYTES, last)], "more_body": True})
    await send({**message, "body": body[last:]} if last else message)
