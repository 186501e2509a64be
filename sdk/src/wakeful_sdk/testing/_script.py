"""What the scripted model says."""

from collections.abc import Sequence
from typing import TypeAlias

import msgspec

from wakeful_protocol.types import ChatMessage, ToolCall
from wakeful_sdk.testing._stores import MediaStore

ModelReply: TypeAlias = str | ToolCall | Sequence[str | ToolCall]
"""One reply of the scripted model: text, a `call`, or a list of both to give them at once."""

PAST_THE_SCRIPT = "OK."


def call(tool: str, /, **arguments: object) -> ToolCall:
    """A tool call for the scripted model to make. `Media` among the arguments is passed by its reference."""
    return ToolCall(id="", name=tool, arguments=arguments)


def as_message(reply: ModelReply, media: MediaStore) -> ChatMessage:
    pieces = [reply] if isinstance(reply, str | ToolCall) else reply
    return ChatMessage(
        role="assistant",
        text="".join(piece for piece in pieces if isinstance(piece, str)),
        tool_calls=[as_sent(piece, media) for piece in pieces if not isinstance(piece, str)],
    )


def as_sent(tool_call: ToolCall, media: MediaStore) -> ToolCall:
    """A model can give only JSON."""
    return msgspec.json.decode(msgspec.json.encode(tool_call, enc_hook=media.put), type=ToolCall)
