"""The HTTP to one provider. The key is added here, where no script sees it."""

import asyncio
import os
import time
import urllib.request
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from email.utils import mktime_tz, parsedate_tz
from http import HTTPStatus
from urllib.parse import urlsplit

import aiohttp
import msgspec

from wakeful_common.errors import InvalidError
from wakeful_common.limits import MIB
from wakeful_common.settings import Provider, address_of, check_url, variable_of
from wakeful_gateway.attempt import AttemptError
from wakeful_gateway.reply.refusal import RefusalError
from wakeful_gateway.scripting.adapter import Adapter, HttpRequest, bundled_sources

_ERROR_BODY_LIMIT_BYTES = 64 * 1024
_JSON_BODY_LIMIT_BYTES = 8 * MIB


class Connection:
    """Sends one provider's requests, with its address and key.

    Raises InvalidError if the provider's settings cannot work.
    """

    def __init__(self, provider: str, adapter: Adapter, settings: Provider, is_from_environment: bool) -> None:
        self._adapter = adapter
        self._url_source = f"{variable_of(provider)}_BASE_URL" if is_from_environment else "its address in Settings"
        base_url = settings.base_url or adapter.traits.base_url
        check_url(self._url_source, base_url, ("https", "http"))
        _check_settings(provider, adapter, settings)
        url = urlsplit(base_url)
        self.base_path = adapter.base_path(url.path.rstrip("/"))
        self._base_url, self._query = f"{url.scheme}://{url.netloc}{self.base_path}", url.query
        self._headers = adapter.traits.headers | {"Content-Type": "application/json"}
        if settings.api_key:
            self._headers[adapter.traits.key_header] = adapter.traits.key_prefix + settings.api_key
        # Looked up once: aiohttp's trust_env reads files in a thread for every request.
        self._is_local = url.hostname in ("localhost", "127.0.0.1", "::1")
        is_direct = self._is_local or urllib.request.proxy_bypass(url.hostname or "")
        self._proxy = None if is_direct else urllib.request.getproxies().get(url.scheme)

    @asynccontextmanager
    async def send(self, session: aiohttp.ClientSession, http: HttpRequest) -> AsyncIterator[aiohttp.ClientResponse]:
        """Raises RefusalError unless the status is 200, and AttemptError if the connection fails, then or later."""
        try:
            async with await self._open(session, http) as response:
                if response.status != HTTPStatus.OK:
                    raise await self.refusal(response)
                yield response
        except aiohttp.ClientConnectorError as error:
            raise AttemptError(self._unreachable(_cause_of(error)), 0, "outage") from None
        except aiohttp.ConnectionTimeoutError:
            raise AttemptError(self._unreachable("connecting timed out"), kind="outage") from None
        except TimeoutError:
            address = address_of(self._base_url)
            raise AttemptError(
                f"{address} did not answer in time; try again, or raise WAKEFUL_MODEL_TIMEOUT_S", kind="outage"
            ) from None
        except aiohttp.ClientError as error:
            raise AttemptError(f"the connection broke ({type(error).__name__}); try again", 0, "fault") from None

    async def fetch_json(self, session: aiohttp.ClientSession, http: HttpRequest) -> object:
        async with self.send(session, http) as response:
            body = await _read_up_to(response, _JSON_BODY_LIMIT_BYTES)
        try:
            value = msgspec.json.decode(body)
        except (ValueError, RecursionError):
            value = None
        if not isinstance(value, dict | list):
            raise AttemptError(f"its answer is not JSON, or is too large; check {self._url_source}")
        if isinstance(value, dict) and value.get("error"):
            raise RefusalError(self._adapter.failure(body, response.status), response.status)
        return value

    async def refusal(self, response: aiohttp.ClientResponse) -> RefusalError:
        body = await _read_up_to(response, _ERROR_BODY_LIMIT_BYTES)
        failure = self._adapter.failure(b"" if response.content_type == "text/html" else body, response.status)
        failure.retry_after_s = _wait_s(response.headers.get("Retry-After", "")) or failure.retry_after_s
        return RefusalError(failure, response.status)

    async def _open(self, session: aiohttp.ClientSession, http: HttpRequest) -> aiohttp.ClientResponse:
        body = None if http.body is None else msgspec.json.encode(http.body)
        try:
            return await session.request(
                "GET" if body is None else "POST",
                self._base_url + http.path,
                params=self._query or None,
                data=body,
                headers=self._headers,
                proxy=self._proxy,
                allow_redirects=False,  # the key goes to the configured host and no other
            )
        except aiohttp.ClientConnectorError:  # that of a bad certificate is a ValueError too
            raise
        except ValueError as error:  # not quoted, since it may hold a password
            cause = f"no request can be made to its address ({type(error).__name__})"
            raise AttemptError(f"{cause}; check {self._url_source}, and any password in it") from None

    def _unreachable(self, cause: str | None) -> str:
        advice = self._adapter.traits.notice or f"check {self._url_source}"
        if self._is_local:
            advice = f"start that server, or {advice} (from a container, this computer is host.docker.internal)"
        return f"{address_of(self._base_url)} cannot be reached ({cause}); {advice}"


def _cause_of(error: aiohttp.ClientConnectorError) -> str | None:
    """Its subclasses carry the numbers of DNS and TLS, which are not the system's."""
    return os.strerror(error.errno) if type(error) is aiohttp.ClientConnectorError and error.errno else error.strerror


def _check_settings(provider: str, adapter: Adapter, settings: Provider) -> None:
    key_variable, url_variable = f"{variable_of(provider)}_API_KEY", f"{variable_of(provider)}_BASE_URL"
    if not settings.base_url:
        vendor = adapter.name.removesuffix(".lua")
        if vendor != provider and vendor in bundled_sources():  # or this provider's key would go to that vendor
            raise InvalidError(f"set {url_variable} to the address of its server")
        if adapter.traits.needs_key and not settings.api_key:
            advice = f"set {key_variable}, or {url_variable} for a server that needs no key"
            raise InvalidError(adapter.traits.notice or advice)
    if key := settings.api_key:
        if not (key.isascii() and key.isprintable()):
            raise InvalidError(f"{key_variable} holds a character that no key has; copy it again")
        if urlsplit(settings.base_url or adapter.traits.base_url).username is not None:
            raise InvalidError(f"set {key_variable} or put a password in {url_variable}, not both")


async def _read_up_to(response: aiohttp.ClientResponse, limit_bytes: int) -> bytes:
    try:
        return await response.content.readexactly(limit_bytes)
    except asyncio.IncompleteReadError as whole:
        return whole.partial


def _wait_s(retry_after: str) -> float | None:
    """The header holds seconds or a date."""
    try:
        if date := parsedate_tz(retry_after):
            return max(0, mktime_tz(date) - time.time())
        return max(0, float(retry_after))
    except (ValueError, OverflowError):
        return None
