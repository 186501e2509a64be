"""What the model is shown of a tool's output: a preview, and on request pages and matches."""

import asyncio
import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass

from wakeful_common.errors import InvalidError, NotFoundError
from wakeful_common.messages import Source
from wakeful_common.settings import Settings
from wakeful_kernel.conversation import stubs
from wakeful_kernel.conversation.context import Context, Conversations
from wakeful_kernel.conversation.output_store import OutputStore, scope_of
from wakeful_kernel.household.secret_filter import SecretFilter
from wakeful_kernel.state.frame import Frame, Provenance, Said
from wakeful_kernel.tools.selection import PAGER, SEARCH
from wakeful_kernel.turn.cleaning import cleaned
from wakeful_sdk import ChatMessage, Sender

KEPT_LIMIT_CHARS = 8_000_000
_AROUND_MATCH_CHARS = 200
_MATCH_LIMIT = 20


class Reopened(str):
    """Part of an earlier text. It is outside text if that was."""

    provenance: Provenance
    sources: list[Source]


@dataclass(frozen=True)
class LongOutputs:
    """Shortens long results, and reads on in them and in stubs."""

    store: OutputStore
    conversations: Conversations
    secrets: SecretFilter
    settings: Settings

    async def shown(self, frame: Frame, tool_name: str, text: str, provenance: Provenance) -> str:
        limit_chars = self.settings.tool_preview_chars
        if len(text) <= limit_chars or not self.settings.diet or tool_name in (PAGER, SEARCH):  # those bound themselves
            return text
        output_id, data, tidy = await asyncio.to_thread(_digested, text)
        # Cleaning can put a secret together. Pages and matches would show it in pieces, so it must not be kept at all.
        if tidy != text and (filtered := await self.secrets.filtered(frame.input.sender, tidy)) != tidy:
            output_id, data, tidy = await asyncio.to_thread(_digested, filtered)
        self.store.put(frame, output_id, data, provenance)
        return _preview(tidy, output_id, limit_chars)

    async def read(self, frame: Frame, output_id: str, offset: int, find: str, is_raw: bool) -> Reopened:
        limit_chars = self.settings.tool_preview_chars
        try:
            data, label = await self.store.get(frame, output_id)
            whole, provenance, sources = data.decode(), label.provenance, label.sources
        except NotFoundError:
            said = list(_said_in_task(frame))
            if not frame.input.throwaway:
                said += _said_in(await self.conversations.get(scope_of(frame)), frame.input.sender)
            found = (
                (text, how, sources)
                for each, how, sources in said
                if (text := stubs.reopened(output_id, each)) is not None
            )
            if (stubbed := await asyncio.to_thread(next, found, None)) is None:
                raise
            (whole, provenance, sources), is_raw = stubbed, True

        def answer() -> str:
            text = whole if is_raw else cleaned(whole)
            if not 0 <= offset <= len(text):
                raise InvalidError(f"the offset must be from 0 to {len(text)}")
            return _matches(text, offset, find, limit_chars) if find else _page(text, offset, limit_chars)

        part = Reopened(await asyncio.to_thread(answer))
        part.provenance, part.sources = provenance, sources or [Source("task")]
        return part


def _said_in_task(frame: Frame) -> Iterator[tuple[ChatMessage, Provenance, list[Source]]]:
    sources = frame.sources
    for said in frame.all(Said):
        yield said.message, "derived" if sources and said.message.role != "tool" else said.provenance, sources


def _said_in(context: Context, reader: Sender) -> Iterator[tuple[ChatMessage, Provenance, list[Source]]]:
    for row in context.rows.values():
        exchange, is_open = row.exchange, context.is_open_to(reader, row)
        for place, message in enumerate(exchange.messages):
            outside: Provenance = "first_hand" if message.tool_call_id in exchange.first_hand else "derived"
            if is_open or exchange.is_heard(message):
                yield message, outside if place in exchange.stand_ins else "own", exchange.sources


def _digested(text: str) -> tuple[str, bytes, str]:
    if (excess := len(text) - KEPT_LIMIT_CHARS) > 0:
        half = KEPT_LIMIT_CHARS // 2
        text = f"{text[:half]}\n[{excess:,} characters were too many to keep]\n{text[-half:]}"
    data = text.encode(errors="replace")
    output_id = hashlib.sha256(data).hexdigest()[:12]  # by content, so that a cycle of calls still shows as one
    return output_id, data, cleaned(data.decode())


def _preview(text: str, output_id: str, limit_chars: int) -> str:
    if len(text) <= limit_chars:
        return f'{text}\n[Tidied. {PAGER} with id "{output_id}" and raw has the exact text.]'
    half = limit_chars // 2
    head_end, tail_start = _line_start(text, half, -half // 8), _line_start(text, len(text) - half, half // 8)
    gap = (
        f"[{tail_start - head_end:,} characters left out, from offset {head_end}. "
        f'Read or search them with {PAGER}, id "{output_id}".]'
    )
    return f"{text[:head_end]}\n{gap}\n{text[tail_start:]}"


def _line_start(text: str, place: int, reach: int) -> int:
    """The nearest within `reach`, which is negative for backwards. Failing that, `place`."""
    found = text.rfind("\n", max(0, place + reach), place) if reach < 0 else text.find("\n", place, place + reach)
    return place if found < 0 else found + 1


def _page(text: str, offset: int, limit_chars: int) -> str:
    if offset + limit_chars >= len(text):
        return f"{text[offset:]}\n[The end.]"
    end = _line_start(text, offset + limit_chars, -limit_chars // 8)
    return f"{text[offset:end]}\n[Continue from offset {end}, of {len(text)}.]"


def _matches(text: str, offset: int, find: str, limit_chars: int) -> str:
    pattern = re.compile(re.escape(find[:_AROUND_MATCH_CHARS]), re.IGNORECASE)
    excerpts: list[str] = []
    while match := pattern.search(text, offset):
        start, offset = max(0, match.start() - _AROUND_MATCH_CHARS), match.end() + _AROUND_MATCH_CHARS // 2
        # It runs on past `offset`, so a match that is skipped for being in this excerpt has its context too.
        excerpt = f"[offset {start}] {text[start : offset + _AROUND_MATCH_CHARS]}"
        limit_chars -= len(excerpt)
        if excerpts and (limit_chars < 0 or len(excerpts) == _MATCH_LIMIT):
            return "\n".join([*excerpts, f"[There are more matches. Continue from offset {match.start()}.]"])
        excerpts.append(excerpt)
    return "\n".join(excerpts) or "No match. The search is for the exact text, in any case."
