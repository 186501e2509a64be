"""Requests to Vikunja, and what each failure means."""

import json
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any
from urllib.parse import quote

import aiohttp
from yarl import URL

from wakeful_sdk import Media, Plugin, ToolError

TIMEOUT_S, FILE_TIMEOUT_S = 30, 300
_LIMIT_MIB, _FILE_LIMIT_MIB = 8, 25
_UNSURE = "The change may have been made: look before you try again"

Form = dict[str, Media | str]


class _UnwellError(ToolError):
    """A failure of every request, not just this one. It holds none of the server's words."""


class RefusedError(ToolError):
    """Vikunja has turned this request down, so it has changed nothing."""


@dataclass
class Reply:
    """A response from Vikunja."""

    status: int
    headers: Mapping[str, str]
    body: bytes
    file_name: str | None

    @property
    def data(self) -> Any:
        try:
            return json.loads(self.body or b"null")
        except (ValueError, RecursionError):
            return None

    @property
    def is_json(self) -> bool:
        return self.data is not None or self.body.strip() in (b"", b"null")

    def as_media(self) -> Media:
        mime = self.headers.get("Content-Type", "").partition(";")[0].strip()
        return Media(self.body, mime or "application/octet-stream", self.file_name)


def segment(value: object) -> str:
    """Servers and proxies differ in what they decode, so nothing passes that any of them could take for a way up."""
    text = str(value)
    if not text.strip(".") or not text.isprintable() or re.search(r"[/\\%?#;]", text):
        raise ToolError(f"{text!r} cannot be part of a path in Vikunja's API")
    return quote(text, safe="")


class Client:
    """The HTTP client of one Vikunja server."""

    def __init__(self, plugin: Plugin, url: str, token: str) -> None:
        self._plugin, self._token = plugin, token.strip()
        self.site = re.sub(r"/api(/v[12])?$", "", url.rstrip("/"))

    async def request(
        self,
        method: str,
        path: str,
        query: Mapping[str, Any] | None = None,
        body: Any = None,
        form: Form | None = None,
        is_file: bool = False,
    ) -> Reply:
        """`path` starts at the API's version, and is made of `segment`s."""
        try:
            reply = await self._send(method, path, query or {}, body, form, is_file)
            await self._check(reply, method, is_file)
        except _UnwellError as error:
            await self._plugin.report_health(str(error).partition(". ")[0])
            raise ToolError(str(error)) from None
        await self._plugin.report_health()
        if reply.status >= 400:
            raise RefusedError(_refusal(reply, method, path))
        return reply

    async def _check(self, reply: Reply, method: str, is_file: bool) -> None:
        # A token that lacks one permission gets the same 401 as a wrong one. This route asks for no permission.
        if reply.status == 401:
            reply = await self._send("GET", "/v1/token/test", {}, None, None, False)
            method, is_file = "GET", False
        if reply.status == 401:
            raise _UnwellError("Vikunja refuses the token, which is wrong or has expired. The owner must set a new one")
        if reply.status == 429:
            raise _UnwellError(f"Vikunja's rate limit is reached. Try again in {_wait_s(reply.headers)} s")
        if 300 <= reply.status < 400 and reply.status != HTTPStatus.NOT_MODIFIED:
            raise _UnwellError("Vikunja redirects, which is not followed. The owner must set url to its final address")
        if reply.status >= 500:
            raise _UnwellError(f"Vikunja is failing or down (HTTP {reply.status}). {_next_step(method)}")
        if reply.status < 300 and not is_file and not reply.is_json:
            raise _UnwellError("the answer is not from Vikunja's API. The owner must check the setting url")

    async def _send(
        self, method: str, path: str, query: Mapping[str, Any], body: Any, form: Form | None, is_file: bool
    ) -> Reply:
        timeout_s = FILE_TIMEOUT_S if form or is_file else TIMEOUT_S
        limit_mib, received = _FILE_LIMIT_MIB if is_file else _LIMIT_MIB, bytearray()
        headers = {"Authorization": f"Bearer {self._token}"}
        if method == "PATCH" and isinstance(body, list):  # plain JSON is taken for a merge patch
            headers["Content-Type"] = "application/json-patch+json"
        try:
            async with (
                aiohttp.ClientSession(
                    timeout=aiohttp.ClientTimeout(total=timeout_s), trust_env=True, middlewares=[_only_once]
                ) as session,
                session.request(
                    method,
                    URL(f"{URL(self.site + '/api')}{path}", encoded=True).with_query(_pairs(query)),
                    headers=headers,
                    json=body,
                    data=_multipart(form) if form else None,
                    allow_redirects=False,
                ) as response,
            ):
                async for chunk in response.content.iter_any():
                    received += chunk
                    if len(received) > limit_mib << 20:
                        raise ToolError(f"Vikunja's answer is over {limit_mib} MiB, which is too large to take")
                name = response.content_disposition.filename if response.content_disposition else None
                return Reply(response.status, response.headers, bytes(received), name)
        except TimeoutError:
            raise _UnwellError(f"Vikunja did not answer in {timeout_s} s. {_next_step(method)}") from None
        except aiohttp.ClientConnectorError as error:
            raise _UnwellError(
                f"Vikunja cannot be reached ({type(error).__name__}). Try again later, or have the owner check url"
            ) from None
        except ValueError:
            raise _UnwellError("the setting url or token is malformed. The owner must set it again") from None
        except aiohttp.ClientError:
            raise _UnwellError(f"the connection to Vikunja broke. {_next_step(method)}") from None


async def _only_once(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
    """aiohttp may repeat a PUT whose connection broke, and here a PUT creates."""
    try:
        return await send(request)
    except aiohttp.ClientConnectorError:
        raise
    except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError):
        raise aiohttp.ClientError from None


def _pairs(query: Mapping[str, Any]) -> list[tuple[str, str]]:
    lists = {name: value if isinstance(value, list) else [value] for name, value in query.items()}
    return [(name, each if isinstance(each, str) else json.dumps(each)) for name in lists for each in lists[name]]


def _multipart(form: Form) -> aiohttp.FormData:
    data = aiohttp.FormData(quote_fields=False)  # Go would keep the percent signs in a file's name
    for name, value in form.items():
        if isinstance(value, Media):
            file_name = re.sub(r'[\x00-\x1f\x7f"\\/]', "_", value.name or "file")
            data.add_field(name, value.data, filename=file_name, content_type=value.mime)
        else:
            data.add_field(name, value)
    return data


def _next_step(method: str) -> str:
    return "Try again later" if method == "GET" else _UNSURE


def _wait_s(headers: Mapping[str, str]) -> int:
    if re.fullmatch("[0-9]{1,12}", reset := headers.get("X-RateLimit-Reset", "")):
        return max(1, int(reset) - int(time.time()))
    return int(after) if re.fullmatch("[0-9]{1,6}", after := headers.get("Retry-After", "")) else 60


def _refusal(reply: Reply, method: str, path: str) -> str:
    if reply.status == 401:
        if re.match(r"/v\d/(subscriptions|tokens|user/)", path):
            return f"Vikunja lets no API token use {path}; the user must do this in Vikunja itself"
        return f"the token is valid, but lacks the permission for {method} {path}; the owner must make one that has it"
    said = reply.data if isinstance(reply.data, dict) else {}
    code = f", code {said['code']}" if isinstance(said.get("code"), int) else ""
    words = " ".join(str(said[key]) for key in ("message", "detail", "invalid_fields", "errors") if said.get(key))
    if reply.status == 404 and not said.get("code"):
        if re.match(r"/v\d/(admin|time-entries)", path):
            words += " Administration and time tracking need a Vikunja licence, and the former an administrator."
        else:
            words += " This Vikunja may be too old for that route, or have it turned off, or url may be wrong."
    return f"Vikunja refused {method} {path} (HTTP {reply.status}{code}): {words.strip()[:500]}"
