"""A conversation's transcript: its pages, search and export."""

from collections.abc import AsyncIterator
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Query, Request
from fastapi.responses import StreamingResponse
from msgspec.structs import replace
from pydantic import AwareDatetime, BaseModel, TypeAdapter

from wakeful_common import messages
from wakeful_common.bus import Bus
from wakeful_common.errors import ForbiddenError, InvalidError
from wakeful_common.messages import HISTORY_LIMIT, HistoryEntry, HistoryQuery
from wakeful_common.transcripts import as_markdown
from wakeful_sdk import Sender
from wakeful_webui.callers import caller_of
from wakeful_webui.routes import Name
from wakeful_webui.routes.replies import Shown

_TIMEOUT_S = 60
_ENTRIES = TypeAdapter(list[Shown[HistoryEntry]])
_Limit = Annotated[int, Query(ge=0, le=HISTORY_LIMIT)]
_Key = Annotated[str | None, Query(pattern="^[0-9a-z-]{1,64}$", description="The `key` of the oldest entry so far")]


class History(BaseModel):
    """Those that have ended, oldest first, then any open ones. `has_more` says whether there are older ones."""

    messages: list[Shown[HistoryEntry]]
    has_more: bool


async def _conversation(
    request: Request, user: Name | None = None, group: Name | None = None, topic: Name | None = None
) -> HistoryQuery:
    caller = caller_of(request)
    if group is not None and caller.guest is not None:
        raise ForbiddenError("Only the owner can read a group's history here.")
    if group is not None and user is not None:
        raise InvalidError("Give either `user` or `group`.")
    return HistoryQuery(Sender(group=group) if group else caller.acting_as(user), topic)


_Conversation = Annotated[HistoryQuery, Depends(_conversation)]


def history_routes(bus: Bus) -> APIRouter:
    router = APIRouter(prefix="/api/v1/history")

    async def page(query: HistoryQuery) -> History:
        found = await bus.call(messages.HISTORY, query, _TIMEOUT_S)
        return History(messages=found.entries, has_more=found.has_more)

    @router.get("")
    async def history(conversation: _Conversation) -> History:
        return await page(conversation)

    @router.get("/earlier")
    async def earlier(
        conversation: _Conversation, before_key: _Key = None, before: AwareDatetime | None = None, limit: _Limit = 50
    ) -> History:
        """The entries before `before_key` or the time `before`, or else before those that `/history` gives."""
        query = replace(
            conversation, limit=limit, before_key=before_key, before=before, is_earlier=not (before_key or before)
        )
        return await page(query)

    @router.get("/search")
    async def search_history(
        conversation: _Conversation,
        q: Annotated[str, Query(max_length=200, pattern=r"\S")],
        all_topics: bool = False,
        before_key: _Key = None,
        limit: _Limit = 50,
    ) -> History:
        """The newest entries that hold every word of `q`."""
        return await page(replace(conversation, limit=limit, before_key=before_key, words=q, in_all_topics=all_topics))

    @router.get("/export", response_class=StreamingResponse)
    async def export_history(
        conversation: _Conversation, format: Literal["markdown", "json"] = "markdown"
    ) -> StreamingResponse:
        """The whole conversation, as a file."""
        query = replace(conversation, is_whole=True)
        pages = _oldest_first(bus, query, await _boundaries(bus, query))
        body, mime, ending = (_json(pages), "application/json", "json")
        if format == "markdown":
            body, mime, ending = (_markdown(pages), "text/markdown; charset=utf-8", "md")
        disposition = f'attachment; filename="wakeful-chat.{ending}"'
        return StreamingResponse(body, media_type=mime, headers={"Content-Disposition": disposition})

    return router


async def _boundaries(bus: Bus, query: HistoryQuery) -> list[str]:
    """The keys at which the pages meet, oldest first. With those, only one page need be held at a time."""
    keys: list[str] = []
    while (page := await bus.call(messages.HISTORY, query, _TIMEOUT_S)).has_more:
        keys.append(page.entries[0].key)
        query = replace(query, before_key=keys[-1])
    return keys[::-1]


async def _oldest_first(bus: Bus, query: HistoryQuery, boundaries: list[str]) -> AsyncIterator[list[HistoryEntry]]:
    """Entries may have come and gone since the boundaries were found."""
    for low, high in zip(["", *boundaries], [*boundaries, None], strict=True):
        page = await bus.call(messages.HISTORY, replace(query, before_key=high), _TIMEOUT_S)
        entries = page.entries
        while page.has_more and entries[0].key > low:
            page = await bus.call(messages.HISTORY, replace(query, before_key=entries[0].key), _TIMEOUT_S)
            entries = page.entries + entries
        yield [each for each in entries if each.key >= low or each.status not in ("done", "stopped", "failed")]


async def _markdown(pages: AsyncIterator[list[HistoryEntry]]) -> AsyncIterator[bytes]:
    async for entries in pages:
        yield "".join(map(as_markdown, entries)).encode()


async def _json(pages: AsyncIterator[list[HistoryEntry]]) -> AsyncIterator[bytes]:
    yield b'{"messages":['
    separator = b""
    async for entries in pages:
        if entries:
            yield separator + _ENTRIES.dump_json(_ENTRIES.validate_python(entries))[1:-1]
            separator = b","
    yield b"]}"
