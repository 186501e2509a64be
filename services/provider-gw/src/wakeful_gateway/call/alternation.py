"""Shapes a history for chat templates that want the user and the assistant to take turns."""

from itertools import pairwise

from msgspec.structs import replace

from wakeful_common.messages import ModelRequest, Picture
from wakeful_sdk import ChatMessage

# What goes between two roles that a strict template will not have side by side. None is the start.
_FILLERS: dict[tuple[str | None, str], ChatMessage] = {
    (None, "assistant"): ChatMessage(role="user", text="(The conversation begins.)"),
    ("tool", "user"): ChatMessage(role="assistant", text="I have the results."),
}


def is_blank(message: ChatMessage) -> bool:
    return message.role != "tool" and not message.tool_calls and (not message.text or message.text.isspace())


def has_gaps(request: ModelRequest) -> bool:
    return any(pair in _FILLERS for pair in pairwise(_roles(request)))


def alternating(request: ModelRequest, *, fills_gaps: bool) -> ModelRequest:
    """Joins neighbouring messages of one role. Fillers put words in someone's mouth, so they are only for need."""
    if not (fills_gaps or any(first == second != "tool" for first, second in pairwise(_roles(request)))):
        return request
    messages: list[ChatMessage] = []
    pictures: dict[int, list[Picture]] = {}
    stable_messages = 0
    for position, message in enumerate(request.messages):
        shown = request.pictures.get(position)
        if is_blank(message) and not shown:
            continue
        role = messages[-1].role if messages else None
        if role == message.role != "tool" and not messages[-1].tool_calls:
            message = replace(message, text="\n\n".join(filter(None, [messages.pop().text, message.text])))
            stable_messages = min(stable_messages, len(messages))
        elif fills_gaps and (filler := _FILLERS.get((role, message.role))):
            messages.append(filler)
        if shown:
            pictures.setdefault(len(messages), []).extend(shown)
        messages.append(message)
        if position < request.stable_messages:
            stable_messages = len(messages)
    return replace(request, messages=messages, pictures=pictures, stable_messages=stable_messages)


def _roles(request: ModelRequest) -> list[str | None]:
    return [None, *(m.role for n, m in enumerate(request.messages) if not is_blank(m) or n in request.pictures)]
