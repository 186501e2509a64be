"""What it takes to make a route, and what a route does, whether it runs here or in a subprocess."""

from collections.abc import Callable
from typing import Protocol

import aiohttp
from msgspec import Struct

from wakeful_common.messages import ModelInfo, ModelReply, ModelRequest
from wakeful_common.settings import Effort, Provider
from wakeful_gateway.call.route import Route
from wakeful_gateway.reply.stream import OnText, OnWaste
from wakeful_gateway.scripting.adapter import Adapter

_CONNECT_TIMEOUT_S = 10


class RouteSpec(Struct, frozen=True):
    provider: str
    model: str
    settings: Provider
    temperature: float | None
    window_tokens: int
    is_from_environment: bool = True
    effort: Effort | None = None


class AnyRoute(Protocol):
    async def complete(
        self, session: aiohttp.ClientSession, request: ModelRequest, on_text: OnText, on_waste: OnWaste
    ) -> ModelReply: ...

    async def models(self, session: aiohttp.ClientSession) -> list[ModelInfo]: ...

    async def window(self, session: aiohttp.ClientSession) -> int | None: ...


def route_for(spec: RouteSpec, adapter: Adapter, secrets: Callable[[], list[str]]) -> Route:
    return Route(
        spec.provider,
        spec.model,
        adapter,
        spec.settings,
        temperature=spec.temperature,
        effort=spec.effort,
        window_tokens=spec.window_tokens,
        secrets=secrets,
        is_from_environment=spec.is_from_environment,
    )


def open_session(silence_limit_s: float) -> aiohttp.ClientSession:
    timeout = aiohttp.ClientTimeout(sock_connect=_CONNECT_TIMEOUT_S, sock_read=silence_limit_s)
    connector = aiohttp.TCPConnector(limit=0)  # the kernel bounds the requests, and a pool's queue is not fair
    return aiohttp.ClientSession(connector=connector, timeout=timeout, cookie_jar=aiohttp.DummyCookieJar())
