"""One input through the kernel's own stage logic, with a scripted model and one plugin."""

import time
import uuid
from collections.abc import Callable, Coroutine, Iterable, Iterator
from typing import Any, NamedTuple, TypeVar, cast

import msgspec
from msgspec.structs import replace

from wakeful_protocol import contexts, wire
from wakeful_protocol.feedback import no_such_tool, timed_out
from wakeful_protocol.framing import Loose
from wakeful_protocol.offers import OUTPUT_TOOL_PREFIX, HandlerOffer, OutputChannelOffer, ToolOffer
from wakeful_protocol.rules import carried, spec_of
from wakeful_protocol.stages import (
    FAILED,
    DenialError,
    HandlerError,
    Stages,
    with_unique_call_ids,
)
from wakeful_protocol.types import ChatMessage, Event, Outgoing, ToolCall, Untrusted
from wakeful_sdk._errors import ToolError
from wakeful_sdk.testing._process import ServedCall
from wakeful_sdk.testing._records import Approval, ModelRequest, Turn
from wakeful_sdk.testing._script import PAST_THE_SCRIPT, ModelReply, as_message
from wakeful_sdk.testing._session import PluginSession

_Result = TypeVar("_Result")

_SYSTEM = "You are Wakeful, an always-on personal assistant for a household."
_CONTEXT_BLOCK = "<context>\nTime: %A %Y-%m-%d %H:%M %Z\n</context>\n\n"
_ROUND_LIMIT = 200


class _Handler(NamedTuple):
    plugin: str
    offer: HandlerOffer
    report: Callable[[str], None]


class TurnRunner:
    """Plays Wakeful's part in one turn, and records what happens."""

    def __init__(self, session: PluginSession, context: contexts.ToolContext, approve: bool = True) -> None:
        self._session, self._context, self._approve = session, context, approve
        self._stages = Stages(self._handlers, self._run_handler, context)
        self._conversation = session.requests.conversation_of(context.sender)
        self._allowed_tools: list[str] | None = None
        self._has_called_tool = False
        self._turn = Turn()

    def run(self, text: str, script: Iterable[ModelReply]) -> Turn:
        turn = self._turn
        for status in ("queued", "running"):
            self._tell("message", status=status)
        try:
            turn.reply = _at_once(self._reply(text, iter(script)))
        except DenialError as denial:
            turn.error = str(denial)
            if self._has_called_tool:  # a failure is kept only for its effects
                self._add_to_history(FAILED)
            self._tell("message", turn.error, status="failed")
        else:
            self._add_to_history(turn.reply)
            self._tell("message", turn.reply, status="done")
            _at_once(self._stages.after_output(turn.reply))
        return turn

    def result_of(self, call: ToolCall) -> str:
        try:
            self._permitted_tool(call.name)
            call, reason = _at_once(self._stages.before_toolcall(call))
            tool = self._permitted_tool(call.name)
            if tool.effect_of(call.arguments) == "destroys" or reason is not None:
                self._turn.approvals.append(Approval(call, reason or ""))
                if not self._approve:
                    return "The owner denied this call."
            result = self._invoke(tool, call)
            is_untrusted = tool.untrusted or isinstance(result, Untrusted)
            return _at_once(self._stages.after_toolcall(call, str(result), is_untrusted))
        except DenialError as denial:
            return str(denial)

    async def _reply(self, text: str, replies: Iterator[ModelReply]) -> str:
        async def ask(plan: contexts.PreAction) -> ChatMessage:
            self._turn.requests.append(ModelRequest(system=plan.system, messages=plan.messages, tools=plan.tools))
            return self._numbered(as_message(next(replies, PAST_THE_SCRIPT), self._conversation.media))

        began, transcript = await self._stages.on_input(text), self._turn.transcript
        self._allowed_tools = began.allowed_tools
        transcript.append(ChatMessage(role="user", text=began.text))
        opening = ChatMessage(role="user", text=time.strftime(_CONTEXT_BLOCK) + began.text)
        for _ in range(_ROUND_LIMIT):
            messages, tools = (
                [*self._conversation.history, opening, *transcript[1:]],
                list(map(spec_of, self._permitted_tools())),
            )
            said = (
                await self._stages.around_model(_SYSTEM, messages, tools, ask)
                if began.reply is None
                else _said(began.reply)
            )
            transcript.append(said := self._numbered(said))
            if not said.tool_calls:
                return await self._stages.before_output(said.text)
            for call in said.tool_calls:
                transcript.append(ChatMessage(role="tool", tool_call_id=call.id, text=self.result_of(call)))
        raise self._session.log.failure(f"the turn was still calling tools after {_ROUND_LIMIT} rounds")

    def _add_to_history(self, ending: str) -> None:
        *earlier, last = self._turn.transcript
        self._conversation.history += [*earlier, *([] if last.role == "assistant" else [last]), _said(ending)]

    def _numbered(self, said: ChatMessage) -> ChatMessage:
        earlier = [call for message in self._turn.transcript for call in message.tool_calls]
        return with_unique_call_ids(said, earlier, lambda: uuid.uuid4().hex)

    def _permitted_tools(self) -> list[ToolOffer]:
        allowed, is_owner = self._allowed_tools, self._context.sender.is_owner
        tools = [tool for tool in self._session.registry.tools() if is_owner or tool.guests]
        return [tool for tool in tools if allowed is None or tool.name in allowed]

    def _permitted_tool(self, name: str) -> ToolOffer:
        if tool := next((tool for tool in self._permitted_tools() if tool.name == name), None):
            return tool
        is_withheld = any(tool.name == name for tool in self._session.registry.tools())
        raise DenialError(no_such_tool(name, None if is_withheld else list(map(spec_of, self._permitted_tools()))))

    def _invoke(self, tool: ToolOffer, call: ToolCall) -> str:
        self._has_called_tool = True
        self._tell("tool", tool.name)
        try:
            if tool.name.startswith(OUTPUT_TOOL_PREFIX):
                return self._send(tool, call.arguments)
            on = ServedCall(wire.CALL_TOOL, self._context.sender, tool.exclusive)
            request = wire.ToolRequest(tool.name, call.arguments, self._context)
            result = self._session.process.call(f"the tool {tool.name}", on, request, wire.ToolResult, tool.timeout_s)
        except TimeoutError:
            return timed_out(tool.name, tool.timeout_s or 0)
        except (ToolError, ValueError) as error:
            return f"Error: {error}"
        text = self._conversation.media.with_references(result.text, result.media)
        return Untrusted(text) if result.untrusted else text

    def _send(self, tool: ToolOffer, arguments: dict[str, Any]) -> str:
        channel = self._session.registry.get(OutputChannelOffer, tool.name.removeprefix(OUTPUT_TOOL_PREFIX))
        if unknown := arguments.keys() - tool.parameters["properties"].keys():
            raise ValueError(f"nothing ran, because the arguments are wrong. This channel takes no {min(unknown)}")
        media = [carried(channel, self._conversation.media.get(each)) for each in arguments.get("media", ())]
        message = replace(msgspec.convert(arguments | {"key": uuid.uuid4().hex, "media": []}, Outgoing), media=media)
        if not (message.text or message.media or message.data):
            raise ValueError("there is nothing to send")
        request, sender = wire.SendRequest(channel.name, message), self._context.sender
        try:
            self._session.call(f"a send on {channel.name}", wire.SEND, request, Loose, sender)
        except ToolError as error:
            raise ToolError(f"the channel did not confirm the send: {error}") from None
        return "Sent."

    def _handlers(self, stage: contexts.Stage) -> list[_Handler]:
        session = self._session
        return [_Handler(session.name, offer, session.requests.report) for offer in session.registry.handlers(stage)]

    async def _run_handler(self, handler: _Handler, context: contexts.StageContext) -> contexts.StageContext:
        what, request = (
            f"the {context.stage} handler {handler.offer.name}",
            {"name": handler.offer.name, "context": context},
        )
        result = cast(type[contexts.StageContext], type(context) | None)
        try:
            return self._session.call(what, wire.RUN_STAGE, request, result, context.sender) or context
        except ToolError as error:
            raise HandlerError(str(error)) from None

    def _tell(self, kind: str, text: str = "", **data: str) -> None:
        message_id, sender = self._context.message_id, self._context.sender
        self._session.events.tell(Event(type=kind, message_id=message_id, sender=sender, text=text, data=data))


def _said(text: str) -> ChatMessage:
    return ChatMessage(role="assistant", text=text)


def _at_once(work: Coroutine[Any, Any, _Result]) -> _Result:
    """The kit's calls block rather than suspend, so no event loop is needed, and a test may have its own."""
    try:
        work.send(None)
    except StopIteration as done:
        return cast(_Result, done.value)
    raise AssertionError("a stage suspended")
