"""The one path by which a tool runs: rights, arguments, guards, approval, the journal, the call, and its result."""

import asyncio
import itertools
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from wakeful_common.errors import NotFoundError, WakefulError
from wakeful_common.messages import CallOutcome, Event, Source
from wakeful_common.settings import Settings
from wakeful_common.tasks import background
from wakeful_common.telemetry import Attributes, span
from wakeful_common.telemetry.metrics import timed
from wakeful_kernel.extensions.events import Events
from wakeful_kernel.extensions.registry import KERNEL, Handler, Registry, Tool
from wakeful_kernel.extensions.stages import StageHandlers
from wakeful_kernel.household.secret_filter import SecretFilter
from wakeful_kernel.scheduling.floor import Floor
from wakeful_kernel.scheduling.tool_lock import ToolLock
from wakeful_kernel.state.frame import Asked, CallStarted, Exposed, Frame, Provenance, Said
from wakeful_kernel.state.journal import Journal
from wakeful_kernel.state.repair import tool_result
from wakeful_kernel.trust.addresses import destinations_of, site_of
from wakeful_kernel.trust.gate import Gate
from wakeful_kernel.turn.outputs import LongOutputs, Reopened
from wakeful_kernel.turn.policy import Policy
from wakeful_kernel.workspace.workspaces import Workspaces
from wakeful_protocol import feedback
from wakeful_protocol.offers import MemoryPolicy
from wakeful_protocol.stages import DenialError, Stages
from wakeful_sdk import Sender, ToolCall, Untrusted

OUTCOME_UNKNOWN = (
    "Wakeful restarted while this call was running, so its outcome is unknown. It was not run again. "
    "Check whether it took effect before you repeat it."
)
_CHANGED_HANDS = "Error: nothing ran, because {} now belongs to another plugin."


class _Cleared(NamedTuple):
    tool: Tool
    call: ToolCall
    is_given_secrets: bool = False


class _RefusalError(Exception):
    """Its text is what the model is told in place of a result."""


class _UnapprovedError(_RefusalError):
    """Its text repeats nothing of the call."""


@dataclass(frozen=True)
class Dispatcher:
    """Runs one task's tool calls."""

    registry: Registry
    handlers: StageHandlers
    gate: Gate
    secrets: SecretFilter
    journal: Journal
    events: Events
    outputs: LongOutputs
    workspace: Workspaces
    lock: ToolLock
    settings: Settings
    clock: Callable[[], float]
    frame: Frame
    conversation: str
    floor: Floor
    policy: Policy
    _failed: set[str] = field(default_factory=set)  # calls that were ill-formed, raised or timed out

    @property
    def _sender(self) -> Sender:
        return self.frame.input.sender

    @property
    def _stages(self) -> Stages[Handler]:
        return self.handlers.stages_of(self.frame.input)

    def permitted_tools(self) -> list[Tool]:
        rights = (self._sender, self.policy.reach, self.frame.allowed_tools)
        return [tool for tool in self.registry.tools() if self.registry.is_open(tool, *rights)]

    def may_call(self, name: str) -> bool:
        tool = self.registry.tool(name)
        return bool(tool and self.registry.is_open(tool, self._sender, self.policy.reach, self.frame.allowed_tools))

    def as_meant(self, call: ToolCall) -> ToolCall:
        tool = self.registry.tool(call.name)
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
        tool = self.registry.tool(call.name)
        return bool(tool and tool.offer.parallel and not tool.offer.exclusive)

    async def _settle(self, call: ToolCall) -> None:
        memory, outcome = MemoryPolicy(), "unknown" if CallStarted(call.id) in self.frame.steps else "refused"
        try:
            if outcome == "unknown":
                raise _UnapprovedError(OUTCOME_UNKNOWN)
            cleared = await self._cleared(call)
            (text, provenance), memory = await self._result_of(cleared), cleared.tool.offer.memory
            outcome = "failed" if call.id in self._failed else "done"
        except (_RefusalError, DenialError) as refusal:
            text = await self._filtered(str(refusal))
            provenance = "own" if isinstance(refusal, _UnapprovedError) else self._provenance_of_echo(call)
        result = tool_result(call.id, await self.outputs.shown(self.frame, call.name, text, provenance))
        self._audit("tool_ended", call, outcome=outcome, result_chars=len(text))
        await self.journal.sync(self.frame, Said(result, memory, provenance, self._shown_as(outcome, call)))
        self.floor.stepped()

    def _shown_as(self, outcome: str, call: ToolCall) -> CallOutcome:
        """A guard may withhold the result of a call that has run."""
        if outcome == "unknown":
            return "unknown"
        if call.id in self._failed:
            return "failed"
        return "ran" if CallStarted(call.id) in self.frame.steps else "denied"

    def _audit(self, kind: str, call: ToolCall, **details: object) -> None:
        now = self.clock()
        self.journal.audit.note(kind, self.frame.input, now, call_id=call.id, tool=call.name, **details)

    async def _result_of(self, cleared: _Cleared) -> tuple[str, Provenance]:
        start = len(self.frame.steps)
        returned = await self._execute_in_turn(cleared)
        is_relayed = any(isinstance(step, Exposed) and step.call_id is None for step in self.frame.steps[start:])
        sources, provenance = self._outside_text_in(cleared, returned)
        self.frame.steps += [Exposed(source, cleared.call.id) for source in sources]
        result = await self._filtered(str(returned))
        text = await self._stages.after_toolcall(cleared.call, result, is_relayed or bool(sources))
        return text if text == result else await self._filtered(text), "derived" if is_relayed else provenance

    def _outside_text_in(self, cleared: _Cleared, result: str) -> tuple[list[Source], Provenance]:
        offer, call = cleared.tool.offer, cleared.call
        if isinstance(result, Reopened):
            return [] if result.provenance == "own" else result.sources, result.provenance
        if not (offer.untrusted or isinstance(result, Untrusted)):
            return [], self._provenance_of_echo(call)
        urls = destinations_of(call.arguments, offer.destinations[:1] if offer.effect == "fetches" else [])
        source = Source("site", site_of(urls[0])) if urls else Source("tool", call.name)
        return [source], "derived" if isinstance(result, Untrusted) or call.id in self._failed else "first_hand"

    def _provenance_of_echo(self, call: ToolCall) -> Provenance:
        """Any result may repeat its call's arguments."""
        return "derived" if self.frame.sources_behind(call.id) else "own"

    async def _filtered(self, text: str) -> str:
        return await self.secrets.filtered(self._sender, text)

    async def _cleared(self, call: ToolCall) -> _Cleared:
        asked = next((step for step in self.frame.all(Asked) if step.call.id == call.id), None)
        if asked is None:
            await self.floor.safe_point()
            self._authorised(call := self.as_meant(call))
            call, reason = await self._stages.before_toolcall(call)
            asked = await self._question(tool := self._authorised(call), call, reason)
            await self.floor.safe_point()
            if self._authorised(call).plugin != tool.plugin:
                raise _RefusalError(_CHANGED_HANDS.format(call.name))
            if asked is None:
                return _Cleared(tool, call)
        await self._await_approval(asked)
        if (tool := self._authorised(asked.call)).plugin != asked.plugin:
            raise _RefusalError(_CHANGED_HANDS.format(call.name))
        return _Cleared(tool, asked.call, bool(asked.secrets))

    def _authorised(self, call: ToolCall) -> Tool:
        tool = self.registry.tool(call.name)
        if tool is None:
            self._failed.add(call.id)
            others = [each.spec for each in self.permitted_tools() if not each.is_aid]
            raise _RefusalError(feedback.no_such_tool(call.name, others))
        if not self.registry.is_open(tool, self._sender, self.policy.reach, self.frame.allowed_tools):
            raise _RefusalError(feedback.no_such_tool(call.name))
        if call.malformed:
            self._failed.add(call.id)
            raise _RefusalError(f"{feedback.NOTHING_RAN} {call.malformed}. Call it again with a JSON object.")
        if problems := tool.problems_with(call.arguments):
            self._failed.add(call.id)
            raise _RefusalError(feedback.wrong_arguments(tool.spec, problems))
        return tool

    async def _question(self, tool: Tool, call: ToolCall, reason: str | None) -> Asked | None:
        if unkept := await self.workspace.reason_to_ask(self._sender, tool, call):
            reason = f"{unkept} {reason or ''}".rstrip()
        try:
            return await self.gate.question(self.frame, tool, call, reason)
        except NotFoundError as error:
            raise _RefusalError(f"Error: {error}") from None

    async def _await_approval(self, asked: Asked) -> None:
        self.policy.allow_delay("a call needs approval")
        if (answer := self.frame.answer_to(asked)) is None:
            self.floor.park()
            with span("approval", {"wakeful.plugin": asked.plugin}):
                answer = await self.gate.approvals.wait(self.frame, asked)
            self.floor.unpark()
        if answer.denial is not None:
            raise _UnapprovedError(answer.denial)
        await self.floor.safe_point()

    async def _execute_in_turn(self, cleared: _Cleared) -> str:
        if cleared.tool.plugin == KERNEL:  # which touches nothing that an exclusive tool could be using
            return await self._execute(cleared)
        acquire = partial(self.lock.acquire, self.conversation, cleared.tool.offer.exclusive)
        # An exclusive call runs beside no other of its task, so pre-emption can take it out of the line.
        run = await (self.floor.repeatable(acquire) if cleared.tool.offer.exclusive else acquire())
        try:
            return await self._execute(cleared)
        finally:
            self.lock.release(run)

    async def _execute(self, cleared: _Cleared) -> str:
        tool, call, _ = cleared
        if tool.offer.exclusive:
            await self.floor.hold()
        self._audit("tool_started", call, plugin=tool.plugin, arguments=call.arguments)
        await self.journal.sync(self.frame, CallStarted(call.id))
        await self.events.publish(Event("tool", self.frame.input.id, self._sender, tool.name))
        with self.floor.in_tool():
            result = await self.workspace.watched(self.frame, tool, call, partial(self._invoke, cleared))
        if tool.offer.exclusive:
            self.floor.release()
        return result

    async def _invoke(self, cleared: _Cleared) -> str:
        tool, call, is_given_secrets = cleared
        timeout_s = tool.offer.timeout_s or self.settings.tool_timeout_s
        attributes: Attributes = {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": tool.name,
            "wakeful.plugin": tool.plugin,
        }
        try:
            arguments = call.arguments
            if is_given_secrets:
                arguments = self.secrets.restored(self._sender, arguments)
            with (
                span(f"execute_tool {tool.name}", attributes | {"gen_ai.tool.call.id": call.id}),
                timed("tool", attributes),
            ):
                async with asyncio.timeout(timeout_s):
                    return await tool.invoke(arguments, self.frame.input.context)
        except TimeoutError:
            problem = feedback.timed_out(tool.name, timeout_s)
        except WakefulError as error:
            problem = f"Error: {error}"
        self._failed.add(call.id)
        return problem
