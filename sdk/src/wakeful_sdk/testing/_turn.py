"""One input's way through the stages and tools, in the kernel's order and words. A parity test keeps them so."""

import time
import uuid
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar, cast

import msgspec
from msgspec.structs import asdict, replace

from wakeful_protocol import contexts, wire
from wakeful_protocol.framing import Loose
from wakeful_protocol.offers import OUTPUT_TOOL_PREFIX, HandlerOffer, OutputChannelOffer, ToolOffer
from wakeful_protocol.rules import carried, is_wanted
from wakeful_protocol.types import ChatMessage, Event, Outgoing, ToolCall, ToolSpec
from wakeful_sdk._errors import ToolError
from wakeful_sdk.testing._process import Occasion
from wakeful_sdk.testing._records import Approval, ModelRequest, Turn
from wakeful_sdk.testing._script import PAST_THE_SCRIPT, ModelReply, as_message
from wakeful_sdk.testing._session import Session

_Context = TypeVar("_Context", bound=contexts.StageContext)

_SYSTEM = "You are Wakeful, an always-on personal assistant for a household."
_CONTEXT_BLOCK = "<context>\nTime: %A %Y-%m-%d %H:%M %Z\n</context>\n\n"
_FAILED = "(This task failed before it was done.)"
_ROUND_LIMIT = 200


class _DenialError(Exception):
    """Around a tool its text is the result, and elsewhere the turn's error."""


class TurnRunner:
    def __init__(self, session: Session, context: contexts.ToolContext, approve: bool = True) -> None:
        self._session, self._context, self._approve = session, context, approve
        self._conversation = session.requests.conversations.of(context.sender)
        self._allowed_tools: list[str] | None = None
        self._has_called_tool = False
        self._turn = Turn()

    def run(self, text: str, script: Iterable[ModelReply]) -> Turn:
        turn = self._turn
        for status in ("queued", "running"):
            self._tell("message", status=status)
        try:
            turn.reply = self._reply(text, script)
        except _DenialError as denial:
            turn.error = str(denial)
            if self._has_called_tool:  # a failure is kept only for its effects
                self._add_to_history(_FAILED)
            self._tell("message", turn.error, status="failed")
        else:
            self._add_to_history(turn.reply)
            self._tell("message", turn.reply, status="done")
            self._run_stage(contexts.AfterOutput, text=turn.reply)
        return turn

    def result_of(self, call: ToolCall) -> str:
        try:
            self._permitted_tool(call.name)
            before = self._pass(contexts.BeforeToolCall, tool_call=call)
            call, tool = replace(call, arguments=before.tool_call.arguments), self._permitted_tool(call.name)
            if tool.sensitive or before.approval_reason is not None:
                self._turn.approvals.append(Approval(call, before.approval_reason or ""))
                if not self._approve:
                    raise _DenialError("The owner denied this call.")
            result = self._invoke(tool, call)
            return self._pass(contexts.AfterToolCall, tool_call=call, result=result, is_untrusted=tool.untrusted).result
        except _DenialError as denial:
            return str(denial)

    def _reply(self, text: str, script: Iterable[ModelReply]) -> str:
        began, transcript, replies = self._pass(contexts.OnInput, text=text), self._turn.transcript, iter(script)
        self._allowed_tools = began.allowed_tools
        transcript.append(ChatMessage(role="user", text=began.text))
        for _ in range(_ROUND_LIMIT):
            said = self._think(replies) if began.reply is None else _said(began.reply)
            transcript.append(said)
            if not said.tool_calls:
                return self._pass(contexts.BeforeOutput, text=said.text).text
            for call in said.tool_calls:
                transcript.append(ChatMessage(role="tool", tool_call_id=call.id, text=self.result_of(call)))
        raise self._session.log.failure(f"the turn was still calling tools after {_ROUND_LIMIT} rounds")

    def _add_to_history(self, ending: str) -> None:
        *earlier, last = self._turn.transcript
        self._conversation.history += [*earlier, *([] if last.role == "assistant" else [last]), _said(ending)]

    def _think(self, replies: Iterator[ModelReply]) -> ChatMessage:
        first, *rest = self._turn.transcript
        opening = replace(first, text=time.strftime(_CONTEXT_BLOCK) + first.text)
        messages, tools = [*self._conversation.history, opening, *rest], list(map(_spec, self._permitted_tools()))
        plan = self._pass(contexts.PreAction, system=_SYSTEM, messages=messages, tools=tools)
        if plan.reply is not None:
            return _said(plan.reply)
        self._turn.requests.append(ModelRequest(system=plan.system, messages=plan.messages, tools=plan.tools))
        said = as_message(next(replies, PAST_THE_SCRIPT), self._conversation.shelf)
        action = self._pass(contexts.PostAction, text=said.text, tool_calls=self._with_unique_ids(said.tool_calls))
        return replace(said, text=action.text, tool_calls=self._with_unique_ids(action.tool_calls))

    def _with_unique_ids(self, calls: list[ToolCall]) -> list[ToolCall]:
        used, unique = {"", *(message.tool_call_id for message in self._turn.transcript)}, []
        for call in calls:
            unique.append(replace(call, id=f"call_{uuid.uuid4().hex[:24]}") if call.id in used else call)
            used.add(unique[-1].id)
        return unique

    def _permitted_tools(self) -> list[ToolOffer]:
        allowed, is_owner = self._allowed_tools, self._context.sender.is_owner
        tools = [tool for tool in self._session.registry.tools() if is_owner or tool.guests]
        return [tool for tool in tools if allowed is None or tool.name in allowed]

    def _permitted_tool(self, name: str) -> ToolOffer:
        if tool := next((tool for tool in self._permitted_tools() if tool.name == name), None):
            return tool
        raise _DenialError(f"Error: no tool named {name!r} is available.")

    def _invoke(self, tool: ToolOffer, call: ToolCall) -> str:
        self._has_called_tool = True
        self._tell("tool", tool.name)
        try:
            if tool.name.startswith(OUTPUT_TOOL_PREFIX):
                return self._send(tool, call.arguments)
            on = Occasion(wire.CALL_TOOL, self._context.sender, tool.exclusive)
            request = wire.ToolRequest(tool.name, call.arguments, self._context)
            result = self._session.process.call(f"the tool {tool.name}", on, request, wire.ToolResult, tool.timeout_s)
        except TimeoutError:
            return f"Error: {tool.name} took over {tool.timeout_s:g} s and was ended. It may have had an effect."
        except (ToolError, ValueError) as error:
            return f"Error: {error}"
        return self._conversation.shelf.with_references(result.text, result.media)

    def _send(self, tool: ToolOffer, arguments: dict[str, Any]) -> str:
        channel = self._session.registry.get(OutputChannelOffer, tool.name.removeprefix(OUTPUT_TOOL_PREFIX))
        if unknown := arguments.keys() - tool.parameters["properties"].keys():
            raise ValueError(f"nothing ran, because the arguments are wrong. This channel takes no {min(unknown)}")
        media = [carried(channel, self._conversation.shelf.get(each)) for each in arguments.get("media", ())]
        message = replace(msgspec.convert(arguments | {"key": uuid.uuid4().hex, "media": []}, Outgoing), media=media)
        if not (message.text or message.media or message.data):
            raise ValueError("there is nothing to send")
        request, sender = wire.SendRequest(channel.name, message), self._context.sender
        try:
            self._session.call(f"a send on {channel.name}", wire.SEND, request, Loose, sender)
        except ToolError as error:
            raise ToolError(f"the channel did not confirm the send: {error}") from None
        return "Sent."

    def _pass(self, kind: type[_Context], **fields: Any) -> _Context:
        if (context := self._run_stage(kind, **fields)).denial is not None:
            raise _DenialError(context.denial)
        return context

    def _run_stage(self, kind: type[_Context], **fields: Any) -> _Context:
        stamp = asdict(self._context)
        context = kind(**stamp, **fields)
        for handler in self._session.registry.handlers(kind.stage):
            context = replace(self._run_handler(handler, context), **stamp)
            if context.denial is not None:
                break
        return context

    def _run_handler(self, handler: HandlerOffer, context: _Context) -> _Context:
        if not is_wanted(handler, context):
            return context
        what, request = f"{handler.stage} handler {handler.name}", {"name": handler.name, "context": context}
        result = cast(type[_Context], type(context) | None)
        try:
            return self._session.call(f"the {what}", wire.RUN_STAGE, request, result, context.sender) or context
        except ToolError as error:
            self._session.requests.report(f"{what} failed: {error}")
            if handler.guard:
                context.deny(f"Denied, because a guard of the plugin {self._session.name} could not check this.")
            return context

    def _tell(self, kind: str, text: str = "", **data: str) -> None:
        message_id, sender = self._context.message_id, self._context.sender
        self._session.events.tell(Event(type=kind, message_id=message_id, sender=sender, text=text, data=data))


def _said(text: str) -> ChatMessage:
    return ChatMessage(role="assistant", text=text)


def _spec(tool: ToolOffer) -> ToolSpec:
    parameters = {"type": "object", "properties": {}} | tool.parameters
    return ToolSpec(name=tool.name, description=tool.description, parameters=parameters)
