"""What a request must pass before the library sees it: a caller's token, and a body of bounded size."""

import asyncio
import hashlib
import hmac
from collections import Counter
from collections.abc import Awaitable, Callable

from starlette.authentication import SimpleUser
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.types import Message

_MIB = 1024 * 1024
_BODY_LIMIT_BYTES = 16 * _MIB
_HELD_LIMIT_BYTES = 32 * _MIB  # a blocking call keeps its body until it is answered
_BODY_TIMEOUT_S = 60
_INVALID_REQUEST = -32600


class RequestGuard:
    """Checks each request's token and the size of its body."""

    def __init__(self, callers: dict[str, str], endpoint: Callable[[Request], Awaitable[Response]]) -> None:
        self._digests = {name: _digest(token) for name, token in callers.items()}
        self._endpoint = endpoint
        self._held_bytes = Counter[str]()

    async def admit(self, request: Request) -> Response:
        if (caller := self._caller_of(request)) is None:
            return _refusal(request, 401, "The bearer token is missing or wrong.")
        too_large = f"A request may have {_BODY_LIMIT_BYTES // _MIB} MiB."
        if int(request.headers.get("content-length", 0)) > _BODY_LIMIT_BYTES:
            return _refusal(request, 413, too_large)
        body = bytearray()
        try:
            try:
                async with asyncio.timeout(_BODY_TIMEOUT_S):
                    async for chunk in request.stream():
                        body += chunk
                        self._held_bytes[caller] += len(chunk)
                        if len(body) > _BODY_LIMIT_BYTES:
                            return _refusal(request, 413, too_large)
                        if self._held_bytes[caller] > _HELD_LIMIT_BYTES:
                            return _refusal(request, 429, "Your open requests are too large together. Try later.")
            except (TimeoutError, ClientDisconnect):
                return _refusal(request, 408, "The request's body did not arrive.")

            async def replay() -> Message:
                return {"type": "http.request", "body": bytes(body)}

            return await self._endpoint(Request({**request.scope, "user": SimpleUser(caller)}, replay))
        finally:
            self._held_bytes[caller] -= len(body)

    def _caller_of(self, request: Request) -> str | None:
        """Digests have one length, and all are compared, so the time taken says nothing of any token."""
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        given = _digest(token.strip())
        matches = [name for name, digest in self._digests.items() if hmac.compare_digest(digest, given)]
        return matches[0] if matches and scheme.lower() == "bearer" else None


def _digest(token: str) -> bytes:
    return hashlib.sha256(token.encode()).digest()


def _refusal(request: Request, status: int, reason: str) -> Response:
    print(f"Refused a request from {request.client.host if request.client else 'an unknown address'}: {reason}")
    body = {"jsonrpc": "2.0", "id": None, "error": {"code": _INVALID_REQUEST, "message": reason}}
    return JSONResponse(body, status, {"WWW-Authenticate": "Bearer"} if status == 401 else None)
