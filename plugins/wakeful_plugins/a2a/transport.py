"""Every outgoing request, redirects included: where it may go, which token it carries, and how much may come back."""

import logging
import ssl
from contextlib import aclosing, suppress
from functools import cache
from itertools import zip_longest

import httpx

from wakeful_sdk import AddressGuard, ToolError

from .config import is_web_url

_MIB = 1024 * 1024
_RESPONSE_LIMIT_BYTES = 16 * _MIB
_ADDRESS_LIMIT = 4
_TIMEOUTS = httpx.Timeout(None, connect=10).as_dict()  # the rest is bounded by the caller, as a whole

logging.getLogger("httpx").setLevel(logging.WARNING)  # or each poll would be a line in the log


class GuardedTransport(httpx.AsyncBaseTransport):
    """An HTTP transport that checks the address of each request, and bounds each response.

    `home` is a known agent's URL. Its origin is the owner's choice, so it is not guarded, and it alone gets `token`.

    No connection is kept, or one that was verified for one name could serve another at the same address.
    """

    def __init__(self, guard: AddressGuard, home: str = "", token: str = "") -> None:
        self._guard, self._home, self._token = guard, home and _origin(httpx.URL(home)), token

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        if not is_web_url(str(request.url)):
            raise ToolError("the agent leads to something other than a plain http or https URL")
        _, host, port = origin = _origin(request.url)
        headers = request.headers.copy()
        headers["Accept-Encoding"] = "identity"
        if origin != self._home:
            addresses = _alternating(await self._guard.resolve(host, port))[:_ADDRESS_LIMIT]
        else:
            addresses = [host]
            if self._token:
                headers["Authorization"] = f"Bearer {self._token}"
        for address in addresses[:-1]:
            with suppress(httpx.ConnectError, httpx.ConnectTimeout):
                return await self._send(request, headers, address)
        return await self._send(request, headers, addresses[-1])

    async def _send(self, request: httpx.Request, headers: httpx.Headers, address: str) -> httpx.Response:
        """To the address that was checked. The name is only for the Host header and the certificate."""
        origin = _origin(request.url)
        pinned = httpx.Request(
            request.method,
            request.url.copy_with(host=address),
            headers=headers,
            content=await request.aread(),
            extensions={"sni_hostname": origin[1].rstrip("."), "timeout": _TIMEOUTS},
        )
        async with (
            httpx.AsyncHTTPTransport(verify=_tls()) as transport,
            aclosing(await transport.handle_async_request(pinned)) as response,
        ):
            if response.status_code in (401, 403):
                raise ToolError(f"the agent refused (HTTP {response.status_code}): {self._why_refused(origin)}")
            if response.headers.get("content-encoding", "identity").lower() != "identity":
                raise ToolError("the agent's answer is compressed, though it was asked not to be")
            body = bytearray()
            async for chunk in response.aiter_raw():
                body += chunk
                if len(body) > _RESPONSE_LIMIT_BYTES:
                    raise ToolError(f"the agent's answer is over {_RESPONSE_LIMIT_BYTES // _MIB} MiB")
        return httpx.Response(response.status_code, headers=response.headers, stream=httpx.ByteStream(bytes(body)))

    def _why_refused(self, origin: tuple[str, str, int]) -> str:
        if not self._token:
            return "it wants a token. The owner can add it to the a2a plugin's settings agents and agent_tokens"
        if origin == self._home:
            return "its token is wrong. The owner can change it in the a2a plugin's setting agent_tokens"
        return "it leads to {}://{:.100}:{}, and its token goes only to the origin that the owner set".format(*origin)


def _origin(url: httpx.URL) -> tuple[str, str, int]:
    return url.scheme, url.raw_host.decode(), url.port or (443 if url.scheme == "https" else 80)


def _alternating(addresses: list[str]) -> list[str]:
    """IPv4 and IPv6 by turns, since a network often has only one that works."""
    pairs = zip_longest([each for each in addresses if ":" not in each], [each for each in addresses if ":" in each])
    return [each for pair in pairs for each in pair if each]


@cache
def _tls() -> ssl.SSLContext:
    return httpx.create_ssl_context()
