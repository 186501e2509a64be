"""What a turn's stages do with their handlers' answers. The kernel and the test kit both run this.

on_input -> ( pre_action -> model -> post_action -> [ before_toolcall -> tool -> after_toolcall ]* )*
         -> before_output -> send -> after_output
"""

from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar, cast

from msgspec.structs import asdict, replace

from wakeful_protocol import contexts
from wakeful_protocol.contexts import Stage, StageContext, ToolContext
from wakeful_protocol.offers import HandlerOffer
from wakeful_protocol.rules import is_wanted
from wakeful_protocol.types import ChatMessage, ToolCall, ToolSpec

FAILED = "(This task failed before it was done.)"


class DenialError(Exception):
    """A handler has refused. Around a tool its text is the result, and elsewhere the task's error."""


class HandlerError(Exception):
    """A handler gave no answer."""


class AnyHandler(Protocol):
    @property
    def plugin(self) -> str: ...

    @property
    def offer(self) -> HandlerOffer: ...

    @property
    def report(self) -> Callable[[str], None]: ...


_Context = TypeVar("_Context", bound=StageContext)
_Handler = TypeVar("_Handler", bound=AnyHandler)


@dataclass(frozen=True)
class Stages(Generic[_Handler]):
    """The stages of one input, `on`. `invoke` may raise HandlerError, and the methods DenialError."""

    handlers: Callable[[Stage], Iterable[_Handler]]
    invoke: Callable[[_Handler, StageContext], Awaitable[StageContext]]
    on: ToolContext

    async def on_input(self, text: str, reply: str | None = None) -> contexts.OnInput:
        return await self._pass(contexts.OnInput, text=text, reply=reply)

    async def around_model(
        self,
        system: str,
        messages: list[ChatMessage],
        tools: list[ToolSpec],
        ask: Callable[[contexts.PreAction], Awaitable[ChatMessage]],
    ) -> ChatMessage:
        plan = await self._pass(contexts.PreAction, system=system, messages=messages, tools=tools)
        if plan.reply is not None:
            return ChatMessage(role="assistant", text=plan.reply)
        said = await ask(plan)
        action = await self._pass(contexts.PostAction, text=said.text, tool_calls=said.tool_calls)
        # Providers want these back as they gave them, whatever a handler has rebuilt.
        signatures = {call.id: call.signature for call in said.tool_calls}
        calls = [replace(call, signature=signatures.get(call.id)) for call in action.tool_calls]
        return replace(said, text=action.text, tool_calls=calls)

    async def before_toolcall(self, call: ToolCall) -> tuple[ToolCall, str | None]:
        """The call, of which only the arguments may change, and a handler's reason to ask for approval."""
        before = await self._pass(contexts.BeforeToolCall, tool_call=call)
        return ToolCall(id=call.id, name=call.name, arguments=before.tool_call.arguments), before.approval_reason

    async def after_toolcall(self, call: ToolCall, result: str, is_untrusted: bool) -> str:
        """The tool has run, so a denial only takes its result's place."""
        after = await self._run(contexts.AfterToolCall, tool_call=call, result=result, is_untrusted=is_untrusted)
        return after.result if after.denial is None else after.denial

    async def before_output(self, text: str) -> str:
        return (await self._pass(contexts.BeforeOutput, text=text)).text

    async def after_output(self, text: str) -> None:
        await self._run(contexts.AfterOutput, text=text)

    async def _pass(self, kind: type[_Context], **fields: Any) -> _Context:
        if (context := await self._run(kind, **fields)).denial is not None:
            raise DenialError(context.denial)
        return context

    async def _run(self, kind: type[_Context], **fields: Any) -> _Context:
        """Each handler sees the last one's changes. One that fails is skipped; a guard that fails denies."""
        stamp = asdict(self.on)
        context = kind(**stamp, **fields)
        for handler in self.handlers(kind.stage):
            if not is_wanted(handler.offer, context):
                continue
            try:
                context = replace(cast(_Context, await self.invoke(handler, context)), **stamp)
            except HandlerError as error:
                handler.report(f"{kind.stage} handler {handler.offer.name} failed: {error}")
                if handler.offer.guard:
                    context.deny(f"Denied, because a guard of the plugin {handler.plugin} could not check this.")
            if context.denial is not None:
                break
        return context


def with_unique_call_ids(said: ChatMessage, earlier: Iterable[ToolCall], new_id: Callable[[], str]) -> ChatMessage:
    """Some servers number calls from 0 in every reply, and a turn tells calls apart by id."""
    used, calls = {"", *(call.id for call in earlier)}, []
    for call in said.tool_calls:
        calls.append(replace(call, id=f"call_{new_id()[:24]}") if call.id in used else call)
        used.add(call.id)
    return replace(said, tool_calls=calls)
