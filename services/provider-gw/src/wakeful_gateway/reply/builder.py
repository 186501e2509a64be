"""Builds a whole reply from a stream's updates."""

import uuid
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import msgspec
from msgspec.structs import replace

from wakeful_common.messages import CUT_OFF_NOTES, ModelReply, ModelRequest, Usage
from wakeful_common.tokens import estimate_tokens
from wakeful_gateway.attempt import AttemptError, TooLongError
from wakeful_gateway.reply.markup import ParsedText
from wakeful_gateway.reply.preview import Preview
from wakeful_gateway.scripting.adapter import CallFragment, Update
from wakeful_sdk import ChatMessage, Reasoning, ToolCall

ARGUMENTS_DEPTH_LIMIT = 32
_COUNT_LIMIT_TOKENS = 100_000_000
_COUNTS = ("input_tokens", "output_tokens", "cached_tokens", "cache_write_tokens")
_COST_LIMIT_USD = 10_000
_NOTHING_RAN = "[No tool ran: the model wrote this call when it had no tools.]"
_NAMELESS = "tool_call"  # providers refuse a history in which a call has no name


@dataclass
class _Call:
    """A tool call whose fragments are still arriving."""

    id: str
    name: str = ""
    signature: str = ""
    arguments: list[str] = field(default_factory=list)


class ReplyBuilder:
    """Collects the text, tool calls and usage of one streamed reply."""

    def __init__(self, provider: str, request: ModelRequest) -> None:
        self._provider, self._request = provider, request
        self._preview = Preview(has_tools=bool(request.tools))
        self._text: list[str] = []
        self._reasoning: list[str] = []
        self._reasoning_blocks: list[dict[str, Any]] = []
        self._calls: list[_Call] = []
        self._open_calls: dict[int, _Call] = {}
        self._usage = Usage()
        self._finish = ""
        self.is_done = False

    def add(self, update: Update) -> str:
        """Returns the text that may now be shown."""
        self._text.append(update.text)
        self._reasoning.append(update.reasoning)
        self._reasoning_blocks += update.reasoning_blocks
        for fragment in update.calls:
            call = self._call_for(fragment)
            call.name = call.name or fragment.name
            call.signature = call.signature or fragment.signature
            call.arguments.append(fragment.arguments)
        if update.usage:
            counts = {name: _count_of(update.usage.get(name)) for name in _COUNTS}
            self._usage = Usage(**counts, cost_usd=_cost_of(update.usage.get("cost_usd")))
        self._finish = update.finish or self._finish
        self.is_done |= update.done
        return self._preview.feed(update.text)

    def close(self) -> str:
        """Returns the text that was held back in case it was markup."""
        if not self._finish and not self.is_done:
            raise AttemptError("its reply broke off; try again", 0, "fault")
        return self._preview.rest_of(self._parsed.answer)

    def reply(self) -> ModelReply:
        text, calls = self._parsed.answer, [_parsed(call) for call in self._calls if call.name]
        if calls and self._finish == "length" and not any(self._calls[-1].arguments):
            calls[-1].malformed = "the call was cut off before its arguments"
        if self._request.tools:
            calls += self._written_calls(calls)
        elif self._parsed.calls or self._parsed.unreadable:
            text += f"\n\n{_NOTHING_RAN}"
        if not text.strip() and not calls:
            if self._finish == "length":
                raise TooLongError("it had no room left for a reply")
            cause = f"its reply was empty ({self._finish or 'no reason given'})"
            raise AttemptError(cause, None if self._finish in CUT_OFF_NOTES else 0, "empty")
        if cut_off := next((each for each in CUT_OFF_NOTES if each == self._finish and not calls), None):
            text += CUT_OFF_NOTES[cut_off]
        message = ChatMessage(role="assistant", text=text, tool_calls=calls)
        thought = "".join(self._reasoning)
        # Made for a signature alone too, since it records whose that is.
        if thought or self._reasoning_blocks or any(call.signature for call in calls):
            message.reasoning = Reasoning(provider=self._provider, text=thought, blocks=self._reasoning_blocks)
        return ModelReply(message, self._usage, cut_off=cut_off)

    def usage_so_far(self) -> Usage | None:
        """None if the model had not begun. A count from early in the stream leaves out the output that followed."""
        output = "".join([*self._text, *self._reasoning, *(each for call in self._calls for each in call.arguments)])
        if not (output or self._calls or self._finish or self._usage != Usage()):
            return None
        return replace(self._usage, output_tokens=max(self._usage.output_tokens, estimate_tokens(output)))

    @cached_property
    def _parsed(self) -> ParsedText:
        return ParsedText("".join(self._text), self._request)

    def _written_calls(self, native: list[ToolCall]) -> list[ToolCall]:
        """Some servers parse a call and leave its text in too."""
        calls = [_parsed(_Call("", name, arguments=[arguments])) for name, arguments in self._parsed.calls]
        given = [_gist(call) for call in native if not call.malformed]
        calls = [call for call in calls if call.malformed or _gist(call) not in given]
        if (error := self._parsed.unreadable) and not any(error.name in ("", name) for name, _ in given):
            calls.append(call := _parsed(_Call("", error.name or _NAMELESS)))
            call.malformed = "the call was cut off" if self._finish == "length" else str(error)
        return calls

    def _call_for(self, fragment: CallFragment) -> _Call:
        """Some servers give every call index 0, and some give no ids: then a new id or a new name starts a call."""
        call = self._open_calls.get(fragment.index)
        if call is None or (fragment.id != call.id if fragment.id else _starts_anew(call, fragment)):
            call = self._open_calls[fragment.index] = _Call(fragment.id)
            self._calls.append(call)
        return call


def _count_of(reported: Any) -> int:
    """0, which stands for unknown, unless it is a number or the text of one."""
    try:
        return min(max(0, round(float(reported))), _COUNT_LIMIT_TOKENS)
    except (TypeError, ValueError, OverflowError):
        return 0


def _cost_of(reported: Any) -> float | None:
    try:
        return cost if 0 <= (cost := float(reported)) <= _COST_LIMIT_USD else None
    except (TypeError, ValueError, OverflowError):
        return None


def _starts_anew(call: _Call, fragment: CallFragment) -> bool:
    if not fragment.name or not call.name:
        return False
    # Others repeat the name on every fragment, so the same name is a new call only once the arguments are whole.
    return fragment.name != call.name or (any(call.arguments) and _parsed(call).malformed is None)


def _parsed(call: _Call) -> ToolCall:
    parsed = ToolCall(id=call.id or f"call_{uuid.uuid4().hex[:24]}", name=call.name, signature=call.signature or None)
    try:
        arguments = msgspec.json.decode("".join(call.arguments).strip() or "{}")
    except (ValueError, RecursionError) as error:
        parsed.malformed = f"the arguments are not valid JSON ({error})"
        return parsed
    if not isinstance(arguments, dict):
        parsed.malformed = "the arguments are not a JSON object"
    elif _is_deeper(arguments, ARGUMENTS_DEPTH_LIMIT):
        parsed.malformed = f"the arguments are nested over {ARGUMENTS_DEPTH_LIMIT} deep"
    else:
        parsed.arguments = arguments
    return parsed


def _gist(call: ToolCall) -> tuple[str, dict[str, Any]]:
    """The same for a call whose values are all text as for the server's reading of it."""
    values = dict(call.arguments)
    for key, value in values.items():
        if isinstance(value, str):
            values[key] = value = value.strip()
            with suppress(ValueError, RecursionError):
                values[key] = msgspec.json.decode(value.lower() if value in ("True", "False") else value)
    return call.name, values


def _is_deeper(value: object, limit: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    children = value.values() if isinstance(value, dict) else value
    return limit == 0 or any(_is_deeper(child, limit - 1) for child in children)
