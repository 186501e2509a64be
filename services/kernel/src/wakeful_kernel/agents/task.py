"""One accepted input, from its place in the queue to its final status."""

import asyncio
import logging
from typing import TYPE_CHECKING

from msgspec.structs import replace

from wakeful_common.errors import WakefulError
from wakeful_common.messages import MessageState
from wakeful_common.metrics import record_queue_wait, timed
from wakeful_common.telemetry import Attributes, keep_trace, past_span, span
from wakeful_kernel.conversation.output_store import scope_of
from wakeful_kernel.parts import Parts
from wakeful_kernel.recall.recording import exchange_of
from wakeful_kernel.scheduling.floor import CancelScope, Floor
from wakeful_kernel.state.frame import Deferred, Frame, Paused, Started, Steered, narrowest
from wakeful_kernel.turn.limits import listing_of
from wakeful_kernel.turn.turn import DenialError, Turn, begin
from wakeful_sdk import AfterOutput

if TYPE_CHECKING:
    from wakeful_kernel.agents.agent import Agent

_log = logging.getLogger(__name__)

BUSY = "Busy, I will come back to this."
STEERED = "Added to the running task."


class Task:
    def __init__(self, parts: Parts, frame: Frame, agent: "Agent") -> None:
        self._parts, self.frame = parts, frame
        self.id, self.sender = frame.input.id, frame.input.sender
        self.state = MessageState(self.id, "queued")
        self.move_to(agent)
        self.has_ended = asyncio.Event()
        self.is_launched = False
        self.is_in_triage = False
        self.first_ran_at: float | None = None
        self._is_marked = Started() in frame.steps and not frame.is_recovered
        self._verdict: MessageState | None = None
        self._stoppable = CancelScope()

    def move_to(self, agent: "Agent") -> None:
        """Only before it is launched. The floor must not refer back here, or a finished task would not be freed."""
        self.agent, self.floor = agent, Floor(self.id, agent.tell)

    @property
    def conversation(self) -> str:
        return self.agent.conversation_with(self.frame.audience)

    @property
    def instructions(self) -> str:
        return self.agent.instructions

    def unfinished_work(self) -> list[Frame]:
        others = [task.frame for task in self.agent.started() if task is not self and not task.frame.input.throwaway]
        return [frame for frame in others if frame.audience == self.frame.audience and frame.began]

    def held_up_work(self) -> list[Frame]:
        return [task.frame for task in self.agent.waiting()]

    def end_with(self, verdict: MessageState) -> None:
        """Has no effect once the task has an outcome."""
        self._verdict = self._verdict or verdict
        self._stoppable.cancel()

    def note_shutdown(self) -> None:
        if self._is_marked:
            self._parts.journal.sync(self.frame, Paused())

    async def run(self) -> None:
        parts, item = self._parts, self.frame.input
        attributes: Attributes = {
            "gen_ai.operation.name": "invoke_agent",
            "wakeful.message.id": self.id,
            "wakeful.level": item.level,
        }
        has_had_its_wait = self.frame.is_recovered and self.frame.steps
        if self._verdict is None and not has_had_its_wait:
            record_queue_wait(item.level, parts.clock() - item.accepted_at)
            past_span("queued", item.accepted_at, item.trace)
        with span("invoke_agent wakeful", attributes, parent=item.trace) as current:
            keep_trace(self.id)
            state = self._verdict or await self._timed_outcome()
            current.set_attribute("wakeful.status", state.status)
            # One write: the frame goes, the conversation grows, and the status and the reply enter the outbox.
            parts.journal.close(self.frame)
            has_joined_another = state is self._verdict and state.status == "done"
            if not has_joined_another and (exchange := exchange_of(self.frame, state, self.conversation)):
                parts.conversations.add(self.conversation, exchange)
            if item.throwaway:
                parts.outputs.forget(scope_of(self.frame))
            parts.tool_usage.count(self.frame.started_tools)
            final = replace(state, usage=self.frame.spending)
            self.agent.finish(self, await parts.outbox.conclude(item, final, parts.clock()))
            if state.reply is not None and state is not self._verdict:
                await parts.stages.run(AfterOutput, item, text=state.reply)

    async def take_steers(self) -> bool:
        has_joined = False
        for steer in self.agent.steers_for(self):
            try:
                began = await begin(self._parts, steer.frame)
            except DenialError as denial:
                self.agent.end(steer, MessageState(steer.id, "failed", error=str(denial)))
                continue
            if steer.is_launched or steer.frame.messages:  # stopped meanwhile; or a handler has its answer ready
                continue
            item = steer.frame.input
            step = Steered(
                steer.id, began.text, narrowest(item.allowed_tools, began.allowed_tools), bool(item.memory.no_memory)
            )
            written = self._parts.journal.sync(self.frame, *([] if step in self.frame.steps else [step]))
            self.agent.end(steer, MessageState(steer.id, "done", reply=STEERED))
            await written
            has_joined = True
        return has_joined

    async def _timed_outcome(self) -> MessageState:
        attributes: Attributes = {"wakeful.level": self.frame.input.level}
        with timed("turn", attributes):
            state = await self._outcome()
            attributes["wakeful.status"] = state.status
        return state

    async def _outcome(self) -> MessageState:
        if self._verdict is None:
            with self._stoppable:
                if self.is_in_triage and (state := await self._try_in_triage()):
                    return state
                state = await self._answer()
                await self.floor.hold()  # until the end: an interrupter must find this exchange written
                return state
        assert self._verdict
        return self._verdict

    async def _answer(self) -> MessageState:
        if not self.frame.is_parked:
            await self.floor.safe_point()
            if self.frame.was_cut_off_in_triage:  # what triage asked for must not run with the main agent's reach
                self.frame.steps.append(Deferred())
            await self._mark_started()
        try:
            return await self._reply_by(Turn(self._parts, self.frame, self.floor, self, self.agent.reach))
        except WakefulError as error:
            return self._failure(error)

    async def _try_in_triage(self) -> MessageState | None:
        """None if the input is deferred. So is one that fails here, since the main agent may do better."""
        await self._mark_started()
        aside = Floor(self.id, lambda _: None)
        aside.grant()
        turn = Turn(self._parts, self.frame, aside, self, "triage")
        try:
            return await self._reply_by(turn)
        except DenialError as denial:
            return self._failure(denial)
        except WakefulError as error:
            _log.debug("Triage deferred %s: %s", self.id, error)
        await turn.model.take_back_preview()
        written = self._parts.journal.sync(self.frame, Deferred())
        await self._parts.outbox.tell(self.frame.input, BUSY)
        await written
        self.agent.take_back(self)
        return None

    async def _reply_by(self, turn: Turn) -> MessageState:
        try:
            return MessageState(self.id, "done", reply=await turn.reply(), cut_off=turn.cut_off)
        except WakefulError:
            raise
        except Exception:
            _log.exception("Message %s hit a bug", self.id)
            raise WakefulError("The kernel hit a bug. Its log has details.") from None

    def _failure(self, error: WakefulError) -> MessageState:
        _log.warning("Message %s failed: %s", self.id, error)
        if tools_run := listing_of(self.frame.started_tools):
            error = WakefulError(f"{str(error).rstrip('.')}. {tools_run} Check what they did before you ask again.")
        return MessageState(self.id, "failed", error=str(error))

    async def _mark_started(self) -> None:
        if not self._is_marked:
            self._is_marked = True
            written = self._parts.journal.sync(self.frame, Started(self.is_in_triage))
            # A fresh input does not wait for this. If it takes the kernel down first, it is counted from its next try.
            if self.is_in_triage or self.frame.is_recovered:
                await written
