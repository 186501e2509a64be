"""The tools, which search with any `web_search` back end, and SearXNG's."""

import asyncio
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from wakeful_sdk import (
    AddressGuard,
    KernelError,
    NotConfiguredError,
    Plugin,
    ToolContext,
    ToolError,
    ToolOptions,
    require_libraries,
)

from .excerpts import part_from, passages_about
from .guests import GuestsGuard
from .reader import WebReader
from .results import Result, SearchResults, TimeRange

plugin = Plugin("deepsearch")


class Settings(Struct):
    searxng_url: Annotated[
        str,
        Meta(
            pattern=r"^(https?://[^\s?#]+)?$",
            description="Turns search on. After `docker compose --profile search up`, it is http://searxng:8080",
        ),
    ] = ""
    allow_private: Annotated[
        list[str],
        Meta(description="Private places that may be read, as in nas.local, 127.0.0.1:3000 or 10.0.0.0/24"),
    ] = []
    other_backend: Annotated[bool, Meta(description="Another plugin searches, so no SearXNG is needed")] = False


settings = plugin.settings(Settings)
require_libraries("markdownify", "trafilatura", install="wakeful[plugins]")
try:
    _owners_reader = WebReader(AddressGuard(settings.allow_private))
except ValueError as error:
    raise NotConfiguredError(f"a valid allow_private: {error}") from None

_guests_reader = WebReader(GuestsGuard())  # with documents of its own, since the owner's may be private ones

_RESEARCH_CHARS = 7_600  # so that the model is shown all of it, under the default WAKEFUL_TOOL_PREVIEW_CHARS
_OPTIONS = ToolOptions(guests=True, read_only=True, parallel=True, untrusted=True)

Query = Annotated[str, Meta(max_length=500, description="Keywords, as for a search engine")]
News = Annotated[bool, Meta(description="Search news articles")]
Engines = Annotated[list[str], Meta(max_length=10, description="Only these, as in wikipedia, arxiv or github")]
Language = Annotated[
    str, Meta(pattern="^([a-z]{2,3}(-[A-Za-z]{2})?)?$", description="Of the results, as in de or zh-CN")
]


@plugin.tool(**_OPTIONS | {"title": "Read a web page", "effect": "fetches", "destinations": ["url"]})
async def web_read(
    context: ToolContext,
    url: Annotated[str, Meta(max_length=4_000)],
    start: Annotated[int, Meta(ge=0, description="The character to go on from, in a long text")] = 0,
) -> str:
    """Open a link or URL and read its text: fetch a web page, an article, a website, an online PDF or JSON."""
    return part_from(await _reader_for(context).read(url, may_reuse=start > 0), start)


async def web_search(
    query: Query,
    news: News = False,
    time_range: TimeRange | None = None,
    engines: Engines | None = None,
    language: Language = "",
    page: Annotated[int, Meta(ge=1, le=20)] = 1,
    limit: Annotated[int, Meta(ge=1, le=50, description="How many of that page's results to show")] = 10,
) -> str:
    """Search the web or the latest news: look up or google something on the internet. Gives links with snippets."""
    return (await _search(query, news, time_range, engines, language, page)).listing(page, limit)


async def web_research(
    context: ToolContext,
    query: Query,
    count: Annotated[int, Meta(ge=1, le=8, description="How many pages to read")] = 3,
    news: News = False,
    time_range: TimeRange | None = None,
    engines: Engines | None = None,
    language: Language = "",
) -> str:
    """Research a question in depth on the internet: search the web, then read the top pages, to compare sources."""
    found = await _search(query, news, time_range, engines, language, page=1)
    top = found.distinct()[:count]
    if not top:
        return found.listing(page=1, limit=count)
    closing = "\n".join([*found.remarks(), "Use web_read for more of a page."])
    share = (_RESEARCH_CHARS - len(closing)) // len(top)
    reader = _reader_for(context)
    sections = await asyncio.gather(*(_section(reader, *each, query, share) for each in enumerate(top, 1)))
    return "\n\n".join([*sections, closing])


def _reader_for(context: ToolContext) -> WebReader:
    return _owners_reader if context.sender.is_owner else _guests_reader


async def _section(reader: WebReader, number: int, result: Result, query: str, room_chars: int) -> str:
    try:
        document = await reader.read(result.url, may_reuse=False)
    except ToolError as error:
        return f"{result.entry(number)}\nNot read: {error}"
    heading = f"{result.heading(number)}\n{document.note}".strip()
    return f"{heading}\n{passages_about(document.text, query, room_chars - len(heading) - 3)}"


async def _search(
    query: str, news: bool, time_range: TimeRange | None, engines: list[str] | None, language: str, page: int
) -> SearchResults:
    if not query.strip():
        raise ToolError("the query is blank")
    filters = {"news": news, "time_range": time_range, "engines": engines or [], "language": language}
    try:
        return msgspec.convert(
            await plugin.call_backend("web_search", "search", query=query, page=page, **filters), SearchResults
        )
    except KernelError as error:
        raise ToolError(str(error)) from None
    except msgspec.ValidationError as error:
        raise ToolError(f"the web_search back end gave something other than results: {error}") from None


def _searxng() -> object:
    from .searxng import Searxng  # aiohttp is too slow to import on Wakeful's start-up path

    return Searxng(settings.searxng_url)


if settings.searxng_url or settings.other_backend:
    plugin.tool(web_search, **_OPTIONS | {"title": "Search the web"})
    plugin.tool(web_research, **_OPTIONS | {"title": "Search the web and read the top pages"})
if settings.searxng_url and not settings.other_backend:
    plugin.backend("web_search", "searxng")(_searxng)
