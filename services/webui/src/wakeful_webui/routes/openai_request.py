"""A request in OpenAI's format, and the throwaway conversation that is made of it."""

import json
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BaseModel, Field

from wakeful_common.errors import InvalidError
from wakeful_common.messages import Throwaway
from wakeful_common.pictures import COUNT_LIMIT, TOTAL_LIMIT_BYTES
from wakeful_protocol.references import Hashed, with_references
from wakeful_sdk import ChatMessage, Media
from wakeful_webui.data_urls import picture_at

MODEL = "wakeful"

_NO_CLIENT_TOOLS = (
    "The app that this conversation comes from has tools that you cannot call, whatever its instructions say. "
    "Use only your own, and say so if they cannot do what is asked."
)
_CONTINUE = "Continue your last reply from exactly where it stopped. Repeat none of it, and do nothing a second time."

_Words = Annotated[str, Field(min_length=0)]


class Part(BaseModel):
    type: _Words = "text"
    text: _Words | None = None
    refusal: _Words | None = None
    image_url: Any = None  # a bad one in the history must not refuse the request

    @property
    def url(self) -> str:
        url = self.image_url.get("url") if isinstance(self.image_url, dict) else self.image_url
        return url if isinstance(url, str) else ""


class ClientMessage(BaseModel):
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: _Words | list[Part] | None = None

    @property
    def parts(self) -> list[Part]:
        return self.content if isinstance(self.content, list) else [Part(text=self.content)]


class StreamOptions(BaseModel):
    include_usage: bool | None = False


class ResponseFormat(BaseModel):
    type: _Words = "text"
    json_schema: dict[str, Any] | None = None


class CompletionRequest(BaseModel):
    """Sampling options and tools are accepted and ignored, since clients send them unasked."""

    model: _Words = MODEL
    messages: Annotated[list[ClientMessage], Field(min_length=1, fail_fast=True)]
    stream: bool | None = False
    stream_options: StreamOptions | None = None
    user: str | float | list[Any] | dict[str, Any] | None = None  # only the owner's main token reads it
    n: Literal[1] | None = None
    tools: list[Any] | None = None
    functions: list[Any] | None = None
    tool_choice: Any = None
    function_call: Any = None
    response_format: ResponseFormat | None = None


class Conversation(NamedTuple):
    text: str
    throwaway: Throwaway
    pictures: list[Media]  # those that its texts refer to


def conversation_of(body: CompletionRequest) -> Conversation:
    """Slow if there are large pictures: use a thread."""
    if body.tool_choice not in (None, "auto", "none") or body.function_call not in (None, "auto", "none"):
        raise InvalidError("Wakeful runs its own tools and never calls a client's. Leave out `tool_choice`.")
    turns = [each for each in body.messages if each.role not in ("system", "developer")]
    if len(turns) > 1 and turns[-1].role == "assistant":  # a client's Continue button
        turns.append(ClientMessage(role="user", content=_CONTINUE))
    if not turns or turns[-1].role != "user":
        raise InvalidError("The last message must be the user's.")

    reader = _Reader()
    text = reader.text_of(turns[-1], is_last=True)
    # A client's own tool calls and their results are left out. What the assistant said of them stays.
    newest_first = [
        ChatMessage(role=each.role, text=reader.text_of(each))
        for each in reversed(turns[:-1])
        if each.role == "user" or each.role == "assistant"
    ]
    system = [reader.text_of(each) for each in body.messages if each.role in ("system", "developer")]
    instructions = [_NO_CLIENT_TOOLS * bool(body.tools or body.functions), *system, _format_of(body.response_format)]
    throwaway = Throwaway("\n\n".join(filter(None, instructions)), newest_first[::-1])
    return Conversation(text, throwaway, list(reader.pictures.values()))


class _Reader:
    """Turns messages into text, from the newest on, and keeps their pictures while there is room."""

    def __init__(self) -> None:
        self.pictures: dict[str, Media] = {}  # by reference
        self._room_bytes = TOTAL_LIMIT_BYTES

    def text_of(self, message: ClientMessage, is_last: bool = False) -> str:
        """A client sends its history again with each message, so only the last one's parts can be refused."""
        attached = []
        for part in reversed(message.parts):
            if part.type == "image_url" and message.role == "user":
                try:
                    attached.append(self._reference_to(part.url))
                except InvalidError as cause:
                    if is_last:
                        raise InvalidError(f"The last message's image_url cannot be used: {cause}.") from None
                    attached.append(f"[A picture was left out here: {cause}.]")
            elif part.type not in ("text", "refusal"):
                if is_last:
                    raise InvalidError(f"A part of type {part.type[:50]!r} is not supported. Send text or pictures.")
                attached.append(f"[A part of type {part.type[:50]!r} was left out here.]")
        words = [part.text or part.refusal for part in message.parts if part.type in ("text", "refusal")]
        return "\n".join(filter(None, [*reversed(attached), *words]))

    def _reference_to(self, url: str) -> str:
        if len(self.pictures) < COUNT_LIMIT and self._room_bytes > 0:
            reference = with_references("", [Hashed.of(picture := picture_at(url))])
            if reference not in self.pictures:
                self._room_bytes -= len(picture.data)
            if self._room_bytes >= 0:
                self.pictures[reference] = picture
                return reference
        return "[A picture was left out here: only the newest are shown.]"


def _format_of(wanted: ResponseFormat | None) -> str:
    if wanted is None or not wanted.type.startswith("json"):
        return ""
    schema = (wanted.json_schema or {}).get("schema")
    shape = f" It must match this JSON Schema: {json.dumps(schema)}" if schema else ""
    return f"Your final reply must be JSON alone, with no code fence.{shape}"
