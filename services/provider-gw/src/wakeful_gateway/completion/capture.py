"""Prompts and replies on a span, in the GenAI conventions' format, for an operator who asks for them."""

import os
from typing import Any

import msgspec
from opentelemetry.trace import Span

from wakeful_common.messages import ModelRequest
from wakeful_common.telemetry.logs import redact, withheld
from wakeful_gateway.call.redaction import map_texts
from wakeful_sdk import ChatMessage

_TEXT_LIMIT_CHARS = 16_000


def capture_request(span: Span, request: ModelRequest, secrets: list[str]) -> None:
    if _is_asked_for(span):
        _set(span, "gen_ai.system_instructions", [_text_part(request.system)], secrets)
        _set(span, "gen_ai.input.messages", [_message(each) for each in request.messages], secrets)


def capture_reply(span: Span, reply: ChatMessage, secrets: list[str]) -> None:
    if _is_asked_for(span):
        ending = {"finish_reason": "tool_call" if reply.tool_calls else "stop"}
        _set(span, "gen_ai.output.messages", [_message(reply) | ending], secrets)


def _is_asked_for(span: Span) -> bool:
    variable = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
    return span.is_recording() and os.environ.get(variable, "").lower() == "true"


def _text_part(text: str) -> dict[str, Any]:
    return {"type": "text", "content": text}


def _message(message: ChatMessage) -> dict[str, Any]:
    if message.role == "tool":
        parts = [{"type": "tool_call_response", "id": message.tool_call_id, "response": message.text}]
        return {"role": "tool", "parts": parts}
    calls = [
        {"type": "tool_call", "id": call.id, "name": call.name, "arguments": call.arguments}
        for call in message.tool_calls
    ]
    return {"role": message.role, "parts": [_text_part(message.text), *calls] if message.text else calls}


def _set(span: Span, name: str, value: object, secrets: list[str]) -> None:
    """The kernel has filtered the request, but not the reply. Mask first: JSON's escapes would hide a secret."""
    masked = map_texts(value, lambda text: withheld.mask(redact(text, secrets))[:_TEXT_LIMIT_CHARS])
    span.set_attribute(name, msgspec.json.encode(masked).decode())
