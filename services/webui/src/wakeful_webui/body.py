"""Reads each request's body up to a limit. What should be JSON goes on as UTF-8, however it was labelled or saved."""

import re

from fastapi import Request
from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from wakeful_common.errors import InvalidError, TooLargeError, WakefulError
from wakeful_common.limits import MEDIA_LIMIT_BYTES, MIB
from wakeful_common.masking import KnownSecrets
from wakeful_sdk import decode_utf8
from wakeful_webui.gate import is_open
from wakeful_webui.problems import problem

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


def is_raw(path: str) -> bool:
    return path in _UPLOAD_LIMITS or path.startswith(PLUGINS_PREFIX)


class JsonBodies:
    """ASGI middleware that limits and normalises request bodies."""

    def __init__(self, app: ASGIApp, secrets: KnownSecrets) -> None:
        """`secrets` are masked here, because the services behind may not have been told them."""
        self._app, self._secrets = app, secrets

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            body = await _read(Request(scope, receive))
        except ClientDisconnect:
            return
        except WakefulError as error:
            await problem(error.code, str(error))(scope, receive, send)
            return

        if body and _WORDS_PATHS.match(scope["path"]) and not is_raw(scope["path"]):
            body = self._secrets.mask(body.decode()).encode()
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        # `curl -d` labels JSON as a form. The gate's Origin check is what keeps foreign forms out.
        if not is_raw(scope["path"]):
            MutableHeaders(scope=scope)["content-type"] = "application/json"
        await self._app(scope, replay, send)


async def _read(request: Request) -> bytes:
    path = request.scope["path"]
    limit = OPEN_BODY_LIMIT_BYTES if is_open(path) else _LIMITS.get(path, BODY_LIMIT_BYTES)
    declared, body = int(request.headers.get("content-length", 0)), bytearray()
    if declared <= limit:
        async for chunk in request.stream():
            body += chunk
            if len(body) > limit:
                break
    if max(declared, len(body)) > limit:
        raise TooLargeError(f"The body is over the limit of {limit:,} bytes.")
    try:
        return bytes(body) if is_raw(path) else decode_utf8(bytes(body)).encode()
    except ValueError as error:
        raise InvalidError(f"The body cannot be read: {error}.") from None
