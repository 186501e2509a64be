"""The one pass that makes any history fit to send: every call has exactly one result, right after it."""

from collections.abc import Iterable

from msgspec.structs import replace

from wakeful_sdk import ChatMessage

NO_RESULT = "This call has no result: the task ended first."
NO_OUTPUT = "(no output)"


def tool_result(call_id: str, text: str) -> ChatMessage:
    return ChatMessage(role="tool", tool_call_id=call_id, text=text)


def repair(messages: Iterable[ChatMessage]) -> list[ChatMessage]:
    """Also leaves out blank turns and fills blank results, which some providers refuse."""
    repaired: list[ChatMessage] = []
    open_calls: dict[str | None, int] = {}  # call id -> where its result goes
    for message in messages:
        if message.role == "tool":
            if (place := open_calls.pop(message.tool_call_id, None)) is not None:
                repaired[place] = (
                    message if message.text.strip() else tool_result(message.tool_call_id or "", NO_OUTPUT)
                )
        elif message.role == "assistant" and message.tool_calls:
            calls = {call.id: call for call in message.tool_calls}
            is_sound = len(calls) == len(message.tool_calls) and message.tool_call_id is None
            repaired.append(message if is_sound else replace(message, tool_calls=[*calls.values()], tool_call_id=None))
            for call_id in calls:
                open_calls[call_id] = len(repaired)
                repaired.append(tool_result(call_id, NO_RESULT))
        elif message.text.strip():
            repaired.append(ChatMessage(role=message.role, text=message.text) if message.tool_calls else message)
    return repaired
