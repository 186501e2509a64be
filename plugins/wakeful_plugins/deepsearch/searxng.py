"""Asks SearXNG, which answers 200 even when all of its engines have failed."""

import asyncio
import re
from contextlib import suppress
from typing import Any, TypeVar

import aiohttp
import msgspec
from msgspec import Struct

from wakeful_sdk import ToolError

from .fetch import read_body
from .results import Result, SearchResults, TimeRange, one_line

_Item = TypeVar("_Item")

_TIMEOUT_S = 30
_LIMIT_MIB = 4
_COMMAND = re.compile(r"(?<!\S)(!\S*|:[\w-]+|<\d+)(?!\S)")  # SearXNG would take it for an engine, a language or a wait
_ADVICE = {
    401: "SearXNG wants a password. The owner can put it in searxng_url",
    403: "SearXNG refuses to answer in JSON (HTTP 403). The owner must add json to search.formats in its settings.yml",
    404: "there is no SearXNG at searxng_url (HTTP 404). The owner should check that setting",
    429: "SearXNG's limiter refused the search (HTTP 429). Try later; the owner can set server.limiter to false",
}


class _Hit(Struct, rename="camel"):
    url: str | None = None
    title: str | None = None
    content: str | None = None
    published_date: str | None = None
    engines: list[str] = []


class _Infobox(Struct):
    infobox: str | None = None
    id: str | None = None
    content: str | None = None


class _Reply(Struct):
    results: list[msgspec.Raw]  # each engine fills in its own, and one odd result should not lose the others
    infoboxes: list[msgspec.Raw] = []
    answers: list[str | dict[str, Any]] = []  # strings in older versions
    corrections: list[str] = []
    unresponsive_engines: list[tuple[str, str]] = []


class Searxng:
    """The `web_search` back end for one SearXNG server."""

    def __init__(self, url: str) -> None:
        self._url = url

    async def search(
        self,
        query: str,
        news: bool = False,
        time_range: TimeRange | None = None,
        engines: list[str] | None = None,
        language: str = "",
        page: int = 1,
    ) -> Any:
        engines = [name for each in engines or [] if (name := each.strip().lower())]
        parameters = {
            "q": _COMMAND.sub(r'"\1"', query),
            "format": "json",
            "pageno": str(page),
            "engines": ",".join(engines),
            "categories": "" if engines else "news" if news else "general",  # it would add to the engines
            "time_range": time_range,
            "language": language,
        }
        reply = await _ask(self._url, {name: value for name, value in parameters.items() if value})
        return msgspec.to_builtins(_results_of(reply, engines, page))


def _results_of(reply: _Reply, engines: list[str], page: int) -> SearchResults:
    hits = _well_formed(reply.results, _Hit)
    results = [
        Result(each.url, each.title or "", each.content or "", (each.published_date or "")[:10])
        for each in hits
        if each.url
    ]
    # Wikipedia's article comes as an infobox, and not among the results.
    boxes = [Result(b.id, b.infobox or "", b.content or "") for b in _well_formed(reply.infoboxes, _Infobox) if b.id]
    answers = [each if isinstance(each, str) else each.get("answer") for each in reply.answers]
    notes = [f"Answer: {each}" for each in answers if each][:2]
    failures = ", ".join(f"{engine} ({reason})" for engine, reason in reply.unresponsive_engines)
    if failures and not (results or boxes or notes) and page == 1:
        raise ToolError(
            f"nothing was found, but these engines failed: {one_line(failures, 400)}. Try other engines, or later"
        )
    if failures:
        notes.append(f"These engines failed: {failures}")
    if engines and (used := {name for each in hits for name in each.engines}) and used.isdisjoint(engines):
        notes.append(f"SearXNG has no engine named {' or '.join(engines)}, so it used its usual ones.")
    if reply.corrections:
        notes.append(f"Did you mean: {reply.corrections[0]}")
    return SearchResults(boxes + results, notes)


def _well_formed(items: list[msgspec.Raw], kind: type[_Item]) -> list[_Item]:
    kept = []
    for each in items:
        with suppress(ValueError):
            kept.append(msgspec.json.decode(each, type=kind))
    return kept


async def _ask(url: str, parameters: dict[str, str]) -> _Reply:
    endpoint = url.rstrip("/").removesuffix("/search") + "/search"
    try:
        async with (
            asyncio.timeout(_TIMEOUT_S),
            aiohttp.ClientSession() as session,
            session.get(endpoint, params=parameters, allow_redirects=False) as response,
        ):
            status, body = response.status, await read_body(response, _LIMIT_MIB, "SearXNG's answer")
    except TimeoutError:
        raise ToolError(f"SearXNG did not answer in {_TIMEOUT_S} s; try again later") from None
    except (aiohttp.ClientError, ValueError) as error:
        raise ToolError(
            f"SearXNG cannot be reached ({type(error).__name__}). The owner should check that it runs at searxng_url"
        ) from None
    if status != 200:
        raise ToolError(_ADVICE.get(status) or _explain(status, body))
    try:
        return msgspec.json.decode(body, type=_Reply)
    except ValueError:
        raise ToolError("the answer is not SearXNG's JSON. The owner should check searxng_url") from None


def _explain(status: int, body: bytes) -> str:
    if 300 <= status < 400:
        return f"SearXNG redirects (HTTP {status}): its limiter is on, or searxng_url is not its final address"
    try:
        said = msgspec.json.decode(body, type=dict[str, str])["error"]
    except (ValueError, KeyError):
        return f"SearXNG failed (HTTP {status}); try again later"
    return f"SearXNG failed (HTTP {status}): {one_line(said, 200)}"
