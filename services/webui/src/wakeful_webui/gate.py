"""What every request passes first. A route is the owner's alone unless it is listed here."""

import ipaddress
import re
from urllib.parse import urlsplit

from fastapi import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from wakeful_common.bus import Bus
from wakeful_common.errors import ForbiddenError, UnauthorizedError, WakefulError
from wakeful_common.messages import CLIENT_TOKEN_PREFIX
from wakeful_webui.callers import bearer_of, identify
from wakeful_webui.credentials import Credentials
from wakeful_webui.problems import problem

_OPEN_PATHS = ("/", "/healthz", "/api/v1/sign-in")
_OPEN_PREFIX = "/static/"
_CLIENTS_PREFIX = "/v1/"
_GUESTS_PATHS = re.compile(
    r"/plugins/|"  # the kernel knows which of these are open to them
    r"/v1/|/api/v1/(me|versions|history|attachments|messages|topics|stop|events|memory|status|approvals|jobs|sign-out)(/|$)"
)
_PROTECTIVE_HEADERS = [
    (b"content-security-policy", b"default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"),
    (b"x-content-type-options", b"nosniff"),
]
_NEVER_KEPT = (b"cache-control", b"no-store")
# The files' names hold no version, so a browser asks each time, and an upgrade shows at once.
_REVALIDATED = (b"cache-control", b"no-cache")


def is_open(path: str) -> bool:
    return path in _OPEN_PATHS or path.startswith(_OPEN_PREFIX)


class Gate:
    """ASGI middleware that identifies the caller, and refuses what they may not do."""

    def __init__(
        self, app: ASGIApp, bus: Bus, credentials: Credentials, public_url: str | None, listen_host: str
    ) -> None:
        self._app, self._bus, self._credentials = app, bus, credentials
        public = urlsplit(public_url or "")
        default_port = {"http": ":80", "https": ":443"}.get(public.scheme, "")
        self._public_origin = public_url and f"{public.scheme}://{public.netloc.lower().removesuffix(default_port)}"
        self._host_names = {"localhost", listen_host.lower(), public.hostname or "localhost"}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        caching = _REVALIDATED if scope["path"].startswith(_OPEN_PREFIX) else _NEVER_KEPT

        async def send_protected(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message.get("headers", ()), *_PROTECTIVE_HEADERS, caching]
            await send(message)

        try:
            await self._check(Request(scope))
        except WakefulError as error:
            challenge = {"WWW-Authenticate": "Bearer"} if isinstance(error, UnauthorizedError) else None
            await problem(error.code, str(error), challenge)(scope, receive, send_protected)
        else:
            await self._app(scope, receive, send_protected)

    async def _check(self, request: Request) -> None:
        path, host = request.scope["path"], request.headers.get("host", "").lower()
        # An app in a container knows us by a name of its own. A page that has rebound a name has no such token.
        is_app = path.startswith(_CLIENTS_PREFIX) and (bearer_of(request) or "").startswith(CLIENT_TOKEN_PREFIX)
        if path != "/healthz" and not is_app and not self._is_our_host(host):
            raise ForbiddenError(f"The host {host[:200]!r} is not this Wakeful's. Set WAKEFUL_PUBLIC_URL to use it.")
        origin = request.headers.get("origin")
        if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}", self._public_origin):
            raise ForbiddenError(f"Pages from {origin[:200]!r} may not use this Wakeful.")
        if not is_open(path):
            caller = await identify(request, self._credentials, self._bus)
            if caller.is_client and not path.startswith(_CLIENTS_PREFIX):
                raise ForbiddenError("A client token reaches only /v1. Give the app an address that ends in /v1.")
            if caller.guest is not None and not _GUESTS_PATHS.match(path):
                raise ForbiddenError("This route is the owner's.")

    def _is_our_host(self, host: str) -> bool:
        """An address is always ours. Only a name can be rebound to this machine by someone else's DNS."""
        try:
            name = urlsplit(f"//{host}").hostname or ""
            return name in self._host_names or bool(ipaddress.ip_address(name))
        except ValueError:
            return False
