"""`plugin.http`, on the standard library alone."""

import asyncio
import string
import threading
import time
import urllib.request
from concurrent.futures import Future
from http.client import HTTPException, HTTPMessage, HTTPResponse
from typing import IO, Annotated, Any, cast
from urllib.error import HTTPError, URLError
from urllib.parse import quote, urlencode, urlsplit

import msgspec
from msgspec import UNSET, Meta, Struct

from wakeful_protocol.framing import MEDIA_LIMIT_BYTES
from wakeful_protocol.media import Media
from wakeful_sdk._helpers.text import SavedText

_Scalar = str | int | float | bool
_Pairs = dict[str, _Scalar | list[_Scalar]]

_CHUNK_BYTES = 64 * 1024
_HEADERS_FOR_ANY_HOST = ("Accept", "Accept-language", "User-agent")


class Options(Struct, kw_only=True):
    query: _Pairs = {}
    headers: dict[str, _Scalar] = {}
    json: Any = UNSET
    form: _Pairs | None = None
    body: Media | None = None
    timeout_s: Annotated[float, Meta(gt=0, le=3600)] = 30
    limit_bytes: Annotated[int, Meta(gt=0, le=MEDIA_LIMIT_BYTES)] = 10 * 1024 * 1024


class HttpResponse(Struct, kw_only=True):
    status: int
    ok: bool
    url: str
    headers: dict[str, str]
    body: bytes
    text: str


async def request(method: str, url: str, options: Options | None = None) -> HttpResponse:
    options = options or Options()
    prepared, answer = _prepare(method, url, options), Future[HttpResponse]()

    def exchange() -> None:
        if answer.set_running_or_notify_cancel():
            try:
                answer.set_result(_exchange(prepared, options))
            except Exception as error:
                answer.set_exception(error)

    # Not in the loop's executor: a stop waits for those threads, and this one may be stuck until its time is up.
    threading.Thread(target=exchange, daemon=True).start()
    # Errors name only the host, since the rest of a URL often holds a key.
    try:
        return await asyncio.wait_for(asyncio.wrap_future(answer), options.timeout_s)
    except (OSError, HTTPException) as error:
        cause = error.reason if isinstance(error, URLError) else error
        if isinstance(cause, TimeoutError):
            raise TimeoutError(f"{prepared.host} did not answer within {options.timeout_s:g} s") from None
        raise ConnectionError(f"the request to {prepared.host} failed: {cause}") from None


def _prepare(method: str, url: str, options: Options) -> urllib.request.Request:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("the URL must start with http:// or https://, and name a host")
    if parts.username is not None:
        raise ValueError("give credentials in the Authorization header, and not in the URL")
    query = "&".join(filter(None, [quote(parts.query, string.punctuation), _urlencoded(options.query)]))
    url = parts._replace(path=quote(parts.path, string.punctuation), query=query, fragment="").geturl()
    prepared = urllib.request.Request(url, method=method.upper(), headers={"User-Agent": "wakeful"})
    if content := _content(options):
        prepared.data = content.data
        prepared.add_header("Content-Type", content.mime)
    for name, value in options.headers.items():
        if not (text := _as_text(value)).isprintable():
            raise ValueError(f"the header {name} holds a line break or another control character")
        prepared.add_header(name, text)
    return prepared


def _content(options: Options) -> Media | None:
    given = [options.body] if options.body else []
    if options.json is not UNSET:
        given.append(Media(msgspec.json.encode(options.json), "application/json"))
    if options.form is not None:
        given.append(Media(_urlencoded(options.form).encode(), "application/x-www-form-urlencoded"))
    if len(given) > 1:
        raise ValueError("give only one of json, form and body")
    return given[0] if given else None


def _urlencoded(pairs: _Pairs) -> str:
    lists = {name: value if isinstance(value, list) else [value] for name, value in pairs.items()}
    return urlencode([(name, _as_text(each)) for name, values in lists.items() for each in values], quote_via=quote)


def _as_text(value: _Scalar) -> str:
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()


class _Redirects(urllib.request.HTTPRedirectHandler):
    def redirect_request(
        self, req: urllib.request.Request, fp: IO[bytes], code: int, msg: str, headers: HTTPMessage, newurl: str
    ) -> urllib.request.Request | None:
        if urlsplit(newurl).scheme not in ("http", "https"):
            return None
        fp.close()  # or urllib reads all of the redirect's body, however long
        following = super().redirect_request(req, fp, code, msg, headers, newurl)
        if following and urlsplit(newurl)[:2] != urlsplit(req.full_url)[:2]:  # any other header may be a credential
            following.headers = {name: value for name, value in req.headers.items() if name in _HEADERS_FOR_ANY_HOST}
        return following


def _exchange(prepared: urllib.request.Request, options: Options) -> HttpResponse:
    deadline = time.monotonic() + options.timeout_s
    try:
        response = urllib.request.build_opener(_Redirects).open(prepared, timeout=options.timeout_s)
    except HTTPError as refusal:
        with refusal:
            return _read(cast(HTTPResponse, refusal.fp), options.limit_bytes, deadline)
    with response:
        return _read(response, options.limit_bytes, deadline)


def _read(response: HTTPResponse, limit_bytes: int, deadline: float) -> HttpResponse:
    body = bytearray()
    while chunk := response.read1(_CHUNK_BYTES):
        body += chunk
        if len(body) > limit_bytes:
            raise ValueError(f"the response is over the limit of {limit_bytes:,} bytes")
        if time.monotonic() > deadline:
            raise TimeoutError
    if response.length and not response.closed:
        raise ConnectionError(f"the response ended {response.length:,} bytes early")
    return HttpResponse(
        status=response.status,
        ok=200 <= response.status < 300,
        url=response.url,
        headers={name.lower(): ", ".join(response.headers.get_all(name, [])) for name in response.headers},
        body=bytes(body),
        text=SavedText(bytes(body), response.headers.get_content_charset("utf-8"), errors="replace").text,
    )
