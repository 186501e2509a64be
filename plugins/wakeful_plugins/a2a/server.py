"""The port: the card for anyone, and JSON-RPC for callers."""

import asyncio
import logging
import socket
from collections.abc import Iterator
from contextlib import closing, contextmanager

import uvicorn
from a2a import types
from a2a.server.request_handlers.response_helpers import agent_card_to_dict
from a2a.server.routes.jsonrpc_dispatcher import JsonRpcDispatcher
from a2a.utils.constants import AGENT_CARD_WELL_KNOWN_PATH
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from wakeful_sdk import InputChannel, Plugin, ToolError

from .config import Settings, address_of
from .gate import RequestGuard
from .handler import Handler
from .inputs import Inputs
from .store import TaskStore

_CONNECTION_LIMIT = 256


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Wakeful says when this process ends."""
        yield

    async def main_loop(self) -> None:
        """Uvicorn's wakes ten times a second, though the Date header changes only once."""
        while not await self.on_tick(0):  # noqa: ASYNC110
            await asyncio.sleep(1)


class _OneLine(logging.Formatter):
    """The library logs a traceback for each malformed request."""

    def format(self, record: logging.LogRecord) -> str:
        return f"{record.getMessage()}{f': {record.exc_info[1]!r}' if record.exc_info else ''}"[:500]


async def serve(plugin: Plugin, channel: InputChannel, settings: Settings) -> None:
    (log := logging.StreamHandler()).setFormatter(_OneLine())
    library = logging.getLogger("a2a")
    library.handlers, library.propagate = [log], False
    with _bind(settings.listen) as listener, closing(TaskStore(plugin.data_dir / "tasks.db")) as store:
        config = uvicorn.Config(
            _app(settings, Handler(Inputs(plugin, channel, store))),
            lifespan="off",
            ws="none",
            log_config=None,
            log_level="warning",
            access_log=False,
            server_header=False,
            limit_concurrency=_CONNECTION_LIMIT,
        )
        server = _Server(config)
        plugin.report_health()
        try:
            await server.serve([listener])
        finally:  # at once, since the next version of the plugin is waiting for the port
            for each in server.servers if server.started else ():
                each.close()


def _bind(listen: str) -> socket.socket:
    host, port = address_of(listen)
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise ToolError(f"cannot listen on {listen}: {error.strerror}") from None


def _app(settings: Settings, handler: Handler) -> Starlette:
    async def card(request: Request) -> Response:
        base = (settings.public_url or str(request.base_url)).rstrip("/")
        return JSONResponse(agent_card_to_dict(_card(settings, f"{base}/a2a")))

    gate = RequestGuard(settings.callers, JsonRpcDispatcher(handler, enable_v0_3_compat=True).handle_requests)
    cards = [Route(path, card) for path in (AGENT_CARD_WELL_KNOWN_PATH, "/agent-card")]
    return Starlette(routes=[*cards, Route("/a2a", gate.admit, methods=["POST"])])


def _card(settings: Settings, url: str) -> types.AgentCard:
    """It is public, so it names no tools and no callers."""
    bearer = types.SecurityScheme(http_auth_security_scheme=types.HTTPAuthSecurityScheme(scheme="bearer"))
    return types.AgentCard(
        name=settings.name,
        description=settings.description,
        version="1",
        supported_interfaces=[
            types.AgentInterface(url=url, protocol_binding="JSONRPC", protocol_version=each) for each in ("1.0", "0.3")
        ],
        capabilities=types.AgentCapabilities(streaming=True, push_notifications=False),
        security_schemes={"bearer": bearer},
        security_requirements=[types.SecurityRequirement(schemes={"bearer": types.StringList()})],
        default_input_modes=["text/plain", "application/json", "*/*"],
        default_output_modes=["text/plain"],
        skills=[types.AgentSkill(id="chat", name="Chat", description=settings.description, tags=["assistant"])],
    )
