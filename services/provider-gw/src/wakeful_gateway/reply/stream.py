"""Reads a provider's streamed reply to its end."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

import aiohttp

from wakeful_common.limits import MIB, TEXT_LIMIT_BYTES
from wakeful_common.messages import ModelReply, Usage
from wakeful_common.sse import EventParser, ServerEvent
from wakeful_gateway.attempt import AttemptError
from wakeful_gateway.reply.builder import ReplyBuilder
from wakeful_gateway.reply.refusal import RefusalError
from wakeful_gateway.scripting.adapter import Adapter

STREAM_LIMIT_BYTES = 64 * MIB
_LAST_BYTES_WAIT_S = 0.1

OnText = Callable[[str], Awaitable[None]]
OnWaste = Callable[[Usage], None]  # told of each reply that began and then failed, which vendors bill for


class _LineParser:
    """Newline-delimited JSON, read from bytes that may be cut anywhere."""

    def __init__(self) -> None:
        self._line: list[bytes] = []

    def feed(self, chunk: bytes) -> list[ServerEvent]:
        self._line.append(chunk)
        if b"\n" not in chunk:
            return []
        *lines, rest = b"".join(self._line).split(b"\n")
        self._line = [rest]
        return [ServerEvent("message", line) for line in lines if line.strip()]

    def close(self) -> list[ServerEvent]:
        return self.feed(b"\n")


async def read_reply(
    body: aiohttp.StreamReader,
    builder: ReplyBuilder,
    adapter: Adapter,
    on_text: OnText,
    on_waste: OnWaste | None = None,
) -> ModelReply:
    try:
        return await _read_into(builder, body, adapter, on_text)
    except Exception:
        if on_waste and (usage := builder.usage_so_far()):
            on_waste(usage)
        raise


async def _read_into(
    builder: ReplyBuilder, body: aiohttp.StreamReader, adapter: Adapter, on_text: OnText
) -> ModelReply:
    parser = EventParser() if adapter.traits.stream == "sse" else _LineParser()
    read_update = adapter.stream_reader()
    text_chars = reasoning_chars = 0
    has_shown = False
    while not builder.is_done:
        chunk, text = await body.readany(), ""
        for event in parser.feed(chunk) if chunk else parser.close():
            update = read_update(event.data)
            text += builder.add(update)  # a failure may come with usage
            if failure := update.failure:
                raise RefusalError(failure, is_after_text=has_shown)
            text_chars += len(update.text)
            reasoning_chars += len(update.reasoning)
        if text:
            has_shown = True
            await on_text(text)
        if body.total_bytes > STREAM_LIMIT_BYTES or max(text_chars, reasoning_chars) > TEXT_LIMIT_BYTES:
            raise AttemptError("its reply is over the size limit; ask for less at once")
        if not chunk:
            break
    if not body.is_eof():
        with suppress(TimeoutError, aiohttp.ClientError):  # only a finished body frees the connection for reuse
            async with asyncio.timeout(_LAST_BYTES_WAIT_S):
                await body.readany()
    if text := builder.close():
        await on_text(text)
    return builder.reply()
