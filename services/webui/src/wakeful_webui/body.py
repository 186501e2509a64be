"""Reads each request's body, within limits of size and time. A large one goes to disk, and waits for room in memory.

What should be JSON goes on as UTF-8, however it was labelled or saved.
"""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, closing
from pathlib import Path

from fastapi import Request
from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from wakeful_common.errors import InvalidError, TooLargeError, WakefulError
from wakeful_common.limits import MEDIA_LIMIT_BYTES, MIB
from wakeful_common.masking import KnownSecrets
from wakeful_sdk import decode_utf8
from wakeful_webui.callers import party_of
from wakeful_webui.gate import is_open
from wakeful_webui.problems import problem
from wakeful_webui.shares import Shares
from wakeful_webui.spool import Spool

BODY_LIMIT_BYTES = 16 * MIB
OPEN_BODY_LIMIT_BYTES = 4096  # for those who have not signed in
UPLOAD_LIMIT_BYTES = 32 * MIB
CONVERSATION_LIMIT_BYTES = 64 * MIB  # a client sends all of its pictures again with each message
UPLOAD_PATH, MEDIA_PATHS = "/api/v1/packages", ("/api/v1/memory/media", "/api/v1/attachments")
_UPLOAD_LIMITS = {UPLOAD_PATH: UPLOAD_LIMIT_BYTES, **dict.fromkeys(MEDIA_PATHS, MEDIA_LIMIT_BYTES)}
_LIMITS = {**_UPLOAD_LIMITS, "/v1/chat/completions": CONVERSATION_LIMIT_BYTES}
PLUGINS_PREFIX = "/plugins/"
# What these carry is for a model or for memory. A plugin's settings may rightly hold the owner's token.
_WORDS_PATHS = re.compile(r"/v1/|/api/v1/(messages|channels|memory|residents)(/|$)")

SILENCE_LIMIT_S, _SLOWEST_BYTES_PER_S = 30, 4096
_SMALL_BYTES = 64 * 1024  # such a body needs no disk, and waits for nothing
_DISK_SHARE_BYTES, _MEMORY_SHARE_BYTES = 512 * MIB, 64 * MIB
_OWNERS_RESERVE_BYTES, _GUESTS_RESERVE_BYTES = 16 * MIB, 256 * MIB  # of the disk, which a body must leave free
_VALUE_LIMIT, _BYTES_PER_VALUE = 250_000, 200  # parsed, `{},` takes many times its three bytes


class _TooSlowError(WakefulError):
    code = "too_slow"


def is_raw(path: str) -> bool:
    return path in _UPLOAD_LIMITS or path.startswith(PLUGINS_PREFIX)


class Bodies:
    """ASGI middleware that limits and normalises request bodies."""

    def __init__(self, app: ASGIApp, secrets: KnownSecrets, folder: Path) -> None:
        """`secrets` are masked here, because the services behind may not have been told them."""
        self._app, self._secrets, self._folder = app, secrets, folder
        self._disk = Shares(_DISK_SHARE_BYTES, "uploads")
        self._memory = Shares(_MEMORY_SHARE_BYTES, "large requests")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        async with AsyncExitStack() as held:
            try:
                body = self._normalised(scope, await self._read(Request(scope, receive), held))
            except ClientDisconnect:
                return
            except WakefulError as error:
                headers = {"Connection": "close"} if isinstance(error, _TooSlowError) else None
                await problem(error.code, str(error), headers)(scope, receive, send)
                return
            unread: list[Message] = [{"type": "http.request", "body": body}]
            await self._app(scope, replay, send)

    async def _read(self, request: Request, held: AsyncExitStack) -> bytes:
        """A large body keeps its share of memory until `held` ends. That covers its copies in the other services."""
        path, party = request.scope["path"], party_of(request.scope)
        limit = OPEN_BODY_LIMIT_BYTES if is_open(path) else _LIMITS.get(path, BODY_LIMIT_BYTES)
        declared = int(request.headers.get("content-length", 0))
        _require_within(declared, limit)
        chunks, start = _arriving(request, limit), bytearray()
        async for chunk in chunks:
            start += chunk
            if len(start) > _SMALL_BYTES:
                break
        else:
            return bytes(start)

        assert party, "a stranger's limit is lower"
        reserve_bytes = _OWNERS_RESERVE_BYTES if party.guest is None else _GUESTS_RESERVE_BYTES
        async with self._disk.taking(party, declared or limit):
            with closing(Spool(self._folder, reserve_bytes)) as spool:
                chunk, size, values = bytes(start), 0, 0
                while chunk:
                    await spool.write(chunk)
                    size, values = size + len(chunk), values + (0 if is_raw(path) else _marks_in(chunk))
                    chunk = await anext(chunks, b"")
                weight = size + min(values, _VALUE_LIMIT) * _BYTES_PER_VALUE
                await held.enter_async_context(self._memory.taking(party, weight))
                return await spool.take()

    def _normalised(self, scope: Scope, body: bytes) -> bytes:
        if is_raw(scope["path"]):
            return body
        # `curl -d` labels JSON as a form. The gate's Origin check is what keeps foreign forms out.
        MutableHeaders(scope=scope)["content-type"] = "application/json"
        if _has_too_many_values(body):
            raise TooLargeError(f"The body has over {_VALUE_LIMIT:,} JSON values, which is the limit.")
        try:
            text = decode_utf8(body)
        except ValueError as error:
            raise InvalidError(f"The body cannot be read: {error}.") from None
        return (self._secrets.mask(text) if text and _WORDS_PATHS.match(scope["path"]) else text).encode()


async def _arriving(request: Request, limit: int) -> AsyncIterator[bytes]:
    """Waiting uses up the client's time, and each byte earns some back. So a trickle ends as silence does."""
    clock, stream = asyncio.get_running_loop().time, request.stream()
    size, left_s = 0, float(SILENCE_LIMIT_S)
    while True:
        try:
            async with asyncio.timeout_at(deadline := clock() + left_s):
                chunk = await anext(stream, b"")
        except TimeoutError:
            raise _TooSlowError("The body stopped arriving, or came too slowly. Send it again.") from None
        if not chunk:
            return
        _require_within(size := size + len(chunk), limit)
        left_s = min(deadline - clock() + len(chunk) / _SLOWEST_BYTES_PER_S, SILENCE_LIMIT_S)
        yield chunk


def _require_within(size: int, limit: int) -> None:
    if size > limit:
        raise TooLargeError(f"The body is over the limit of {limit:,} bytes.")


def _marks_in(json: bytes) -> int:
    """One of these comes before each value."""
    return sum(map(json.count, b",[{"))


def _has_too_many_values(json: bytes) -> bool:
    if len(json) <= _VALUE_LIMIT or _marks_in(json) <= _VALUE_LIMIT:
        return False
    quote_limit = 4 * _VALUE_LIMIT  # a key's and a value's
    parts = json.replace(b"\\\\", b"").replace(b'\\"', b"").split(b'"', quote_limit)
    return len(parts) > quote_limit or _marks_in(b"".join(parts[::2])) > _VALUE_LIMIT
