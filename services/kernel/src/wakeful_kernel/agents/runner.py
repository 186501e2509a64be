"""Runs a task's turn, in triage or with the floor, and records how it ended."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from msgspec.structs import replace

from wakeful_common.errors import UnavailableError, WakefulError
from wakeful_common.messages import MessageState
from wakeful_common.scopes import with_topic
from wakeful_common.telemetry import Attributes, keep_trace, past_span, span
from wakeful_common.telemetry.metrics import record_queue_wait, timed
from wakeful_kernel.agents.lane import Lane
from wakeful_kernel.agents.reports import report_of, stop_notice_of
from wakeful_kernel.agents.task import Task
from wakeful_kernel.conversation.context import Conversations
from wakeful_kernel.conversation.output_store import OutputStore, scope_of
from wakeful_kernel.extensions.stages import StageHandlers
from wakeful_kernel.household.outbox import Outbox
from wakeful_kernel.recall.recording import exchange_of
from wakeful_kernel.scheduling.floor import Floor
from wakeful_kernel.state.frame import Deferred, Exposed, Started, Steered, Step, narrowest
from wakeful_kernel.state.journal import Journal
from wakeful_kernel.transcript.recorder import Recorder
from wakeful_kernel.turn.factory import TurnFactory
from wakeful_kernel.turn.limits import listing_of
from wakeful_kernel.turn.policy import Policy, TriagePolicy
from wakeful_kernel.turn.turn import begin
from wakeful_kernel.workspace.wording import line_about
from wakeful_kernel.workspace.workspaces import Workspaces
from wakeful_protocol.stages import DenialError

_log = logging.getLogger(__name__)

BUSY = "Busy, I will come back to this."
WHILE_BUSY = "(Answered while I was busy with an earlier task.)"
STEERED = "Added to the running task."
_RETRY_EVERY_S = 0.25


@dataclass(frozen=True)
class TaskRunner:
    """Takes each launched task to its one final status."""

    turns: TurnFactory
    handlers: StageHandlers
    journal: Journal
    conversations: Conversations
    recorder: Recorder
    outputs: OutputStore
    outbox: Outbox
    workspace: Workspaces
    clock: Callable[[], float]

    async def run(self, lane: Lane, task: Task) -> None:
        frame, item = task.frame, task.frame.input
        attributes: Attributes = {
            "gen_ai.operation.name": "invoke_agent",
            "wakeful.message.id": task.id,
            "wakeful.level": item.level,
        }
        has_had_its_wait = frame.is_recovered and frame.steps
        if task.verdict is None and not has_had_its_wait:
            record_queue_wait(item.level, self.clock() - item.accepted_at)
            past_span("queued", item.accepted_at, item.trace)
        with span("invoke_agent wakeful", attributes, parent=item.trace) as current:
            keep_trace(task.id)
            state = task.verdict or await self._timed_outcome(lane, task)
            current.set_attribute("wakeful.status", state.status)
            changes = await self.workspace.conclude(frame)
            # One write: the frame goes, context and transcript grow, a report is accepted, and the reply is posted.
            self.journal.close(frame)
            has_joined_another = state is task.verdict and state.status == "done"
            exchange = None if has_joined_another else exchange_of(frame, state, task.scope, self.handlers.registry)
            if exchange:
                self.conversations.add(task.lane, exchange)
            if item.throwaway:
                self.outputs.forget(scope_of(frame))
            self.turns.tool_usage.count(frame.started_tools)
            final = replace(state, usage=frame.spending, changes=changes)
            self.recorder.record(frame, final, task.resident_name, task.scope, exchange)
            footer = "\n".join(filter(None, [line_about(changes), WHILE_BUSY * state.while_busy]))
            if report := report_of(frame, state, footer, self.clock()):
                self.journal.follow_up(report, lane.host.admit)
            elif item.parent:
                self.conversations.add(with_topic(frame.audience, item.topic), stop_notice_of(item))
            lane.host.finish(lane, task, await self.outbox.conclude(item, final, self.clock(), footer))
            if state.reply is not None and state is not task.verdict:
                await self.handlers.stages_of(item).after_output(state.reply)

    async def _timed_outcome(self, lane: Lane, task: Task) -> MessageState:
        attributes: Attributes = {"wakeful.level": task.frame.input.level}
        with timed("turn", attributes):
            state = await self._outcome(lane, task)
            attributes["wakeful.status"] = state.status
        return state

    async def _outcome(self, lane: Lane, task: Task) -> MessageState:
        with task.stoppable:
            if await self._is_orphan(task):
                return MessageState(task.id, "stopped")
            if task.is_in_triage and (state := await self._try_in_triage(lane, task)):
                return state
            state = await self._answer(lane, task)
            await task.floor.hold()  # until the end: an interrupter must find this exchange written
            return state
        assert task.verdict
        return task.verdict

    async def _is_orphan(self, task: Task) -> bool:
        """Its parent was stopped before this job was in the journal, or just before a crash."""
        while parent := task.frame.input.parent:
            with suppress(UnavailableError):
                outcome = await self.journal.outcome(parent.id)
                return outcome is not None and outcome.state.status == "stopped"
            await asyncio.sleep(_RETRY_EVERY_S)
        return False

    async def _answer(self, lane: Lane, task: Task) -> MessageState:
        if not task.frame.is_parked:
            await task.floor.safe_point()
            if task.frame.was_cut_off_in_triage:  # what triage asked for must not run with the main agent's reach
                task.frame.steps.append(Deferred())
            await self._mark_started(task)
        others, take_steers = partial(lane.unfinished_work, task), partial(self._take_steers, lane, task)
        policy = Policy(task.reach, lane.instructions, others, lane.held_up_work, take_steers)
        try:
            return await self._reply(task, task.floor, policy)
        except (WakefulError, DenialError) as error:
            return _failure(task, error)

    async def _try_in_triage(self, lane: Lane, task: Task) -> MessageState | None:
        """None if the input is deferred. So is one that fails here, since the main agent may do better."""
        await self._mark_started(task)
        aside = Floor(task.id, lambda _: None)
        aside.grant()
        others, no_steers = partial(lane.unfinished_work, task), lambda: asyncio.sleep(0, False)
        try:
            state = await self._reply(task, aside, TriagePolicy("triage", lane.instructions, others, list, no_steers))
            return replace(state, while_busy=not task.frame.input.has_answer)
        except DenialError as denial:
            return _failure(task, denial)
        except WakefulError as error:
            _log.debug("Triage deferred %s: %s", task.id, error)
        await self.turns.gateway.take_back_preview(task.frame)
        written = self.journal.sync(task.frame, Deferred())
        await self.outbox.tell(task.frame, BUSY)
        await written
        lane.take_back(task)
        return None

    async def _reply(self, task: Task, floor: Floor, policy: Policy) -> MessageState:
        turn = self.turns.turn(task.frame, task.lane, task.scope, floor, policy)
        try:
            reply = await turn.reply(await begin(task.frame, self.handlers, self.journal))
        except (WakefulError, DenialError):
            raise
        except Exception:
            _log.exception("Message %s hit a bug", task.id)
            raise WakefulError("The kernel hit a bug. Its log has details.") from None
        return MessageState(task.id, "done", reply=reply, cut_off=turn.model.cut_off)

    async def _take_steers(self, lane: Lane, task: Task) -> bool:
        has_joined = False
        for steer in lane.steers_for(task):
            try:
                began = await begin(steer.frame, self.handlers, self.journal)
            except DenialError as denial:
                lane.end(steer, MessageState(steer.id, "failed", error=str(denial)))
                continue
            if steer.is_launched or steer.frame.messages:  # stopped meanwhile; or a handler has its answer ready
                continue
            item = steer.frame.input
            rights = narrowest(item.allowed_tools, began.allowed_tools)
            step = Steered(steer.id, began.text, rights, bool(item.memory.no_memory), item.typed)
            steps: list[Step] = [] if step in task.frame.steps else [*map(Exposed, item.sources), step]
            written = self.journal.sync(task.frame, *steps)
            lane.end(steer, MessageState(steer.id, "done", reply=STEERED))
            await written
            has_joined = True
        return has_joined

    async def _mark_started(self, task: Task) -> None:
        if task.mark_started():
            written = self.journal.sync(task.frame, Started(task.is_in_triage))
            # A fresh input does not wait for this. If it takes the kernel down first, it is counted from its next try.
            if task.is_in_triage or task.frame.is_recovered:
                await written


def _failure(task: Task, error: Exception) -> MessageState:
    """A denial is in a plugin's own words, which stay as they are."""
    _log.warning("Message %s failed: %s", task.id, error)
    text = str(error)
    if not isinstance(error, DenialError) and (tools_run := listing_of(task.frame.started_tools)):
        text = f"{text.rstrip('.')}. {tools_run} Check what they did before you ask again."
    return MessageState(task.id, "failed", error=text)
