"""The one path by which a tool runs: rights, arguments, guards, approval, the journal, the call, and its result."""

import asyncio
import itertools
from typing import NamedTuple

from msgspec.structs import replace

from wakeful_common.errors import NotFoundError, WakefulError
from wakeful_common.masking import MASK, Secret
from wakeful_common.messages import Event
from wakeful_common.metrics import timed
from wakeful_common.tasks import background
from wakeful_common.telemetry import Attributes, span
from wakeful_kernel.extensions.registry import KERNEL, Reach, Tool
from wakeful_kernel.household.secret_filter import holds_mask
from wakeful_kernel.parts import Parts
from wakeful_kernel.scheduling.floor import Floor
from wakeful_kernel.state.frame import Asked, CallStarted, Frame, Said
from wakeful_kernel.state.repair import tool_result
from wakeful_kernel.tools import feedback
from wakeful_kernel.turn.outputs import shown
from wakeful_protocol.offers import MemoryPolicy
from wakeful_sdk import AfterToolCall, BeforeToolCall, ToolCall

OUTCOME_UNKNOWN = (
    "Wakeful restarted while this call was running, so its outcome is unknown. It was not run again. "
    "Check whether it took effect before you repeat it."
)
_MASK_WARNING = f"The arguments hold {MASK} in place of a hidden value, so this call could overwrite the real one."


class DeferralError(WakefulError):
    """Triage cannot finish this input."""


class _Cleared(NamedTuple):
    tool: Tool
    call: ToolCall
    is_given_secrets: bool = False


class _RefusalError(Exception):
    """Its text is what the model is told in place of a result."""


class Dispatcher:
    def __init__(self, parts: Parts, frame: Frame, floor: Floor, reach: Reach) -> None:
        self._parts, self._frame, self._floor, self._reach = parts, frame, floor, reach
        self._message_id, self._sender = frame.input.id, frame.input.sender
        self._failed: set[str] = set()  # calls that raised or timed out

    def permitted_tools(self) -> list[Tool]:
        allowed = self._frame.allowed_tools
        return [tool for tool in self._parts.registry.tools() if tool.is_open_to(self._sender, self._reach, allowed)]

    def as_meant(self, call: ToolCall) -> ToolCall:
        tool = self._parts.registry.tool(call.name)
        return replace(call, arguments=tool.as_meant(call.arguments)) if tool else call

    async def run(self, calls: list[ToolCall]) -> None:
        """Give each call a result on the frame. Neighbouring calls to parallel tools run side by side."""
        for is_parallel, group in itertools.groupby(calls, self._is_parallel):
            if is_parallel:
                async with background() as tasks:
                    await asyncio.wait([tasks.spawn(self._settle(call)) for call in group])
            else:
                for call in group:
                    await self._settle(call)

    def _is_parallel(self, call: ToolCall) -> bool:
        tool = self._parts.registry.tool(call.name)
        return bool(tool and tool.offer.parallel and not tool.offer.exclusive)

    async def _settle(self, call: ToolCall) -> None:
        memory, outcome = MemoryPolicy(), "unknown" if CallStarted(call.id) in self._frame.steps else "refused"
        try:
            if outcome == "unknown":
                raise _RefusalError(OUTCOME_UNKNOWN)
            cleared = await self._cleared(call)
            text, memory = await self._result_of(cleared), cleared.tool.offer.memory
            outcome = "failed" if call.id in self._failed else "done"
        except _RefusalError as refusal:
            text = await self._filtered(str(refusal))
        result = tool_result(call.id, await shown(self._parts, self._frame, call.name, text))
        self._audit("tool_ended", call, outcome=outcome, result_chars=len(text))
        await self._parts.journal.sync(self._frame, Said(result, memory))
        self._floor.stepped()

    def _audit(self, kind: str, call: ToolCall, **details: object) -> None:
        now = self._parts.clock()
        self._parts.journal.audit.note(kind, self._frame.input, now, call_id=call.id, tool=call.name, **details)

    async def _result_of(self, cleared: _Cleared) -> str:
        result = await self._filtered(await self._execute(cleared))
        fields = {"tool_call": cleared.call, "result": result, "is_untrusted": cleared.tool.offer.untrusted}
        after = await self._parts.stages.run(AfterToolCall, self._frame.input, **fields)
        text = after.result if after.denial is None else after.denial
        return text if text == result else await self._filtered(text)

    async def _filtered(self, text: str) -> str:
        return await self._parts.secrets.filtered(self._sender, text)

    async def _cleared(self, call: ToolCall) -> _Cleared:
        asked = next((step for step in self._frame.all(Asked) if step.call.id == call.id), None)
        if asked is None:
            await self._floor.safe_point()
            self._authorised(call := self.as_meant(call))
            before = await self._parts.stages.run(BeforeToolCall, self._frame.input, tool_call=call)
            if before.denial is not None:
                raise _RefusalError(before.denial)
            call = ToolCall(id=call.id, name=call.name, arguments=before.tool_call.arguments)  # all that may change
            await self._floor.safe_point()
            tool = self._authorised(call)
            if (asked := self._question(tool, call, before.approval_reason)) is None:
                return _Cleared(tool, call)
        await self._await_approval(asked)
        if (tool := self._authorised(asked.call)).plugin != asked.plugin:
            raise _RefusalError(f"Error: nothing ran, because {call.name} now belongs to another plugin.")
        return _Cleared(tool, asked.call, bool(asked.secrets))

    def _authorised(self, call: ToolCall) -> Tool:
        tool = self._parts.registry.tool(call.name)
        missing = f"Error: no tool named {call.name!r} is available."
        if tool is None:
            others = [each.spec for each in self.permitted_tools() if not each.is_aid]
            raise _RefusalError(f"{missing} {feedback.instead_of(call.name, others)}")
        if not tool.is_open_to(self._sender, self._reach, self._frame.allowed_tools):
            raise _RefusalError(missing)  # with no hint at a way round
        if call.malformed:
            raise _RefusalError(f"Error: nothing ran, because {call.malformed}. Call it again with a JSON object.")
        if problems := tool.problems_with(call.arguments):
            raise _RefusalError(feedback.wrong_arguments(tool.spec, problems))
        return tool

    def _question(self, tool: Tool, call: ToolCall, reason: str | None) -> Asked | None:
        secrets = self._secrets_for(tool, call)
        if tool.plugin != KERNEL and not tool.offer.read_only and holds_mask(call.arguments):
            reason = f"{_MASK_WARNING} {reason or ''}".rstrip()
        if reason is None and not tool.offer.sensitive and not secrets:
            return None
        if secrets:
            reason = f"{_disclosure(tool, secrets)} {reason or ''}".rstrip()
        expires_at = self._parts.clock() + self._parts.settings.approval_timeout_s
        asked = Asked(self._parts.new_id()[:8], tool.plugin, call, reason or "", expires_at, list(secrets))
        return None if self._parts.approvals.is_standing(self._frame, asked) else asked

    def _secrets_for(self, tool: Tool, call: ToolCall) -> dict[str, Secret]:
        """The kernel's own tools hand their text to models and stores, so for them a placeholder stays one."""
        try:
            return {} if tool.plugin == KERNEL else self._parts.secrets.wanted_by(self._sender, call.arguments)
        except NotFoundError as error:
            raise _RefusalError(f"Error: {error}") from None

    async def _await_approval(self, asked: Asked) -> None:
        if self._reach == "triage":
            raise DeferralError("a call needs approval")
        if (answer := self._frame.answer_to(asked)) is None:
            self._floor.park()
            with span("approval", {"wakeful.plugin": asked.plugin}):
                answer = await self._parts.approvals.wait(self._frame, asked)
            self._floor.unpark()
        if answer.denial is not None:
            raise _RefusalError(answer.denial)
        await self._floor.safe_point()

    async def _execute(self, cleared: _Cleared) -> str:
        tool, call, _ = cleared
        if tool.offer.exclusive:
            await self._floor.hold()
        self._audit("tool_started", call, plugin=tool.plugin, arguments=call.arguments)
        await self._parts.journal.sync(self._frame, CallStarted(call.id))
        await self._parts.events.publish(Event("tool", self._message_id, self._sender, tool.name))
        with self._floor.in_tool():
            result = await self._invoke(cleared)
        if tool.offer.exclusive:
            self._floor.release()
        return result

    async def _invoke(self, cleared: _Cleared) -> str:
        tool, call, is_given_secrets = cleared
        timeout_s = tool.offer.timeout_s or self._parts.settings.tool_timeout_s
        attributes: Attributes = {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": tool.name,
            "wakeful.plugin": tool.plugin,
        }
        try:
            arguments = call.arguments
            if is_given_secrets:
                arguments = self._parts.secrets.restored(self._sender, arguments)
            with (
                span(f"execute_tool {tool.name}", attributes | {"gen_ai.tool.call.id": call.id}),
                timed("tool", attributes),
            ):
                async with asyncio.timeout(timeout_s):
                    return await tool.invoke(arguments, self._frame.input.context)
        except TimeoutError:
            problem = f"{tool.name} took over {timeout_s:g} s and was ended. It may have had an effect."
        except WakefulError as error:
            problem = str(error)
        self._failed.add(call.id)
        return f"Error: {problem}"


def _disclosure(tool: Tool, secrets: dict[str, Secret]) -> str:
    named = " and ".join(f"the {secret.kind.replace('-', ' ')} behind {each}" for each, secret in secrets.items())
    return f"The tool {tool.name}, of the plugin {tool.plugin}, would get {named}."
