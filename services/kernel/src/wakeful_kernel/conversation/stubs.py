"""Short stand-ins for results and arguments that there is no room for, and for the outside text of ended tasks.

A stub names its text by a digest, and `tool_output` looks for that in the task and its conversation. So no copy is
kept, and what is forgotten there cannot be reopened.
"""

import hashlib
from collections.abc import Callable, Iterator
from typing import Any

from msgspec.structs import replace

from wakeful_kernel.state.exchange import Exchange
from wakeful_kernel.state.format_1 import EARLIER_TASK, is_tagged
from wakeful_kernel.tools.selection import PAGER
from wakeful_sdk import ChatMessage

SHORT_CHARS = 150  # a stub would save next to nothing


def with_short_result(message: ChatMessage, kept_chars: int = 0) -> ChatMessage:
    return replace(message, text=_stub(message.text, kept_chars))


def with_short_calls(message: ChatMessage) -> ChatMessage:
    """The calls stay, without their long arguments or the thinking that led to them."""
    return rewritten(message, _stub)


def rewritten(message: ChatMessage, change: Callable[[str], str]) -> ChatMessage:
    """With its text and each text in its calls' arguments changed, and without its thinking."""
    calls = [replace(call, arguments=_changed(call.arguments, change)) for call in message.tool_calls]
    reasoning = message.reasoning and replace(message.reasoning, text="", blocks=[])
    return replace(message, text=change(message.text), tool_calls=calls, reasoning=reasoning)


def outside_stub(text: str) -> str:
    return f'[Outside text, put away. Reopen it with {PAGER}, id "{_id_of(text)}".]'


def with_format_1_stubs(exchange: Exchange) -> Exchange:
    stand_ins = {
        place: replace(each, text=outside_stub(each.text))
        for place, each in enumerate([] if exchange.sources else exchange.messages)
        if is_tagged(each)
    }
    return replace(exchange, sources=[EARLIER_TASK], stand_ins=stand_ins) if stand_ins else exchange


def with_stubs(message: ChatMessage) -> ChatMessage:
    if message.role == "tool":
        return with_short_result(message)
    return with_short_calls(message) if message.tool_calls else message


def reopened(stub_id: str, message: ChatMessage) -> str | None:
    texts = _strings([message.text, [call.arguments for call in message.tool_calls]])
    return next((text for text in texts if _id_of(text) == stub_id), None)


def _stub(text: str, kept_chars: int = 0) -> str:
    if len(text) <= kept_chars + SHORT_CHARS:
        return text
    if kept_chars:
        return f'{text[:kept_chars]}\n[Cut for room. Read on with {PAGER}, id "{_id_of(text)}", offset {kept_chars}.]'
    return f'[Left out for room. Read it with {PAGER}, id "{_id_of(text)}".]'


def _id_of(text: str) -> str:
    """Unlike that of a kept output with the same text, which is paged in its tidied form."""
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=6).hexdigest()


def _changed(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: _changed(each, change) for key, each in value.items()}
    if isinstance(value, list):
        return [_changed(each, change) for each in value]
    return change(value) if isinstance(value, str) else value


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _strings(each)
