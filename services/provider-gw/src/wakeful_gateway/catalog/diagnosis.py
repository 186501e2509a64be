"""Finds out what a model objects to by asking it, since every server has its own words for a refusal.

A greeting is sent with no tools, and then with the request's. If the first is refused too, the model cannot be used as
it is set up. If only the second is, tools are at fault, and later requests go without those. Otherwise the cause lies
in the request's messages, which only the kernel can shorten.
"""

import logging
import time
from collections.abc import Awaitable, Callable

from msgspec.structs import replace

from wakeful_common.messages import ModelRequest
from wakeful_sdk import ChatMessage, ToolSpec

_log = logging.getLogger(__name__)

GREETING = "Reply with the word OK."
_FINDINGS_LAST_S = 600  # a local server may be restarted with other flags
_PLAIN_TOOL = ToolSpec(
    name="note",
    description="Write a note.",
    parameters={"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]},
)
_NO_TOOLS = (
    "You have no tools now, so you cannot set reminders, keep notes, open files or look anything up. "
    "If you are asked to, say that this model cannot, and that the owner can choose another."
)

Accepts = Callable[[list[ToolSpec]], Awaitable[bool]]  # whether the model answers the greeting, given these tools


def greeting(request: ModelRequest, tools: list[ToolSpec]) -> ModelRequest:
    return ModelRequest("Be brief.", [ChatMessage(role="user", text=GREETING)], tools, request.role)


class Diagnosis:
    """What one model has been found to refuse."""

    def __init__(self, model_name: str) -> None:
        self._model_name = model_name
        self.lack_of_tools = ""  # in words, if it takes none
        self._refused: list[ToolSpec] = []
        self.examined: list[ToolSpec] | None = None  # so that the kernel's shorter retries need no greeting
        self._found_at = float("-inf")

    def doubt(self) -> None:
        self._found_at = float("-inf")

    def adapted(self, request: ModelRequest) -> ModelRequest:
        if time.monotonic() - self._found_at > _FINDINGS_LAST_S:
            self.lack_of_tools, self._refused = "", []
        if self.lack_of_tools and request.tools:
            messages = list(map(_as_plain_chat, request.messages))
            return replace(request, system=f"{request.system}\n\n{_NO_TOOLS}", messages=messages, tools=[])
        return replace(request, tools=[tool for tool in request.tools if tool not in self._refused])

    async def examine(self, tools: list[ToolSpec], accepts: Accepts, reason: str) -> None:
        """Notes which of the tools are refused. The model must have answered the greeting without any."""
        if tools and not await accepts(tools):
            await self._find_refused(tools, accepts, reason)
        self.examined = tools

    async def _find_refused(self, tools: list[ToolSpec], accepts: Accepts, reason: str) -> None:
        if not await accepts([_PLAIN_TOOL]):
            self.lack_of_tools, self._found_at = f"it takes no tools ({reason})", time.monotonic()
            _log.warning("The model %s takes no tools (%s), so it only chats.", self._model_name, reason)
        elif refused := await _refused_among(tools, accepts):
            self._refused, self._found_at = self._refused + refused, time.monotonic()
            names = ", ".join(tool.name for tool in refused)
            _log.warning(
                "The model %s refuses the schema of %s (%s), so it is not sent.", self._model_name, names, reason
            )


async def _refused_among(tools: list[ToolSpec], accepts: Accepts) -> list[ToolSpec]:
    """By halving a list that is refused as a whole."""
    if len(tools) == 1:
        return tools
    refused = []
    for half in (tools[: len(tools) // 2], tools[len(tools) // 2 :]):
        if not await accepts(half):
            refused += await _refused_among(half, accepts)
    return refused


def _as_plain_chat(message: ChatMessage) -> ChatMessage:
    """Another model may have called tools earlier. Each message keeps its place, since pictures go by that."""
    if message.role == "tool":
        return ChatMessage(role="user", text=f"(A tool's result: {message.text})")
    if message.tool_calls:
        names = ", ".join(call.name for call in message.tool_calls)
        return ChatMessage(role="assistant", text=f"{message.text} (I used {names}.)".lstrip())
    return message
