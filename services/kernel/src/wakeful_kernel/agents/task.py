"""One accepted input, from its place in the queue to its final status. Only this module changes a task's state.

    queued -> running <-> suspended, and from any of them to done, stopped or failed

Its lane says when it has the floor, and its runner when it has ended.
"""

import asyncio
from collections.abc import Callable

from msgspec import Struct

from wakeful_common.messages import Event, MessageState, Status, audience_of
from wakeful_common.scopes import residents_scope, with_topic
from wakeful_kernel.extensions.registry import Reach
from wakeful_kernel.scheduling import scheduler
from wakeful_kernel.scheduling.floor import CancelScope, Floor
from wakeful_kernel.state.frame import Frame, Input, Started


class ResidentSpec(Struct, frozen=True):
    """What a resident was made with."""

    id: str
    name: str
    instructions: str
    allowed_tools: list[str] | None


def scope_at(resident: ResidentSpec | None, audience: str) -> str:
    return residents_scope(resident.id, audience) if resident else audience


def lane_name(resident: ResidentSpec | None, item: Input) -> str:
    """That of its conversation. One that is not kept has this input alone."""
    if item.throwaway:
        return f"message:{item.id}"
    return with_topic(scope_at(resident, audience_of(item.sender)), item.topic)


class Task:
    """An open input's status, and its right to go on. `announce` is told of each change of status."""

    def __init__(self, frame: Frame, announce: Callable[[Event], object]) -> None:
        self.frame, self._announce = frame, announce
        self.id, self.sender = frame.input.id, frame.input.sender
        self.state = MessageState(self.id, "queued")
        self.verdict: MessageState | None = None  # an ending that was decided from outside
        self.has_ended = asyncio.Event()
        self.stoppable = CancelScope()
        self.is_launched = self.is_in_triage = False
        self.is_marked_started = Started() in frame.steps and not frame.is_recovered
        self.first_ran_at: float | None = None

    @property
    def scope(self) -> str:
        """The memory that it writes to."""
        return scope_at(self.resident, self.frame.audience)

    @property
    def resident_name(self) -> str | None:
        return self.resident.name if self.resident else None

    @property
    def reach(self) -> Reach:
        return "triage" if self.is_in_triage else "resident" if self.resident or self.frame.input.parent else "main"

    @property
    def is_stopping(self) -> bool:
        return self.verdict is not None and self.verdict.status == "stopped"

    def queue_at(self, resident: ResidentSpec | None, tell_scheduler: Callable[[scheduler.Event], None]) -> None:
        """Only before it is launched. The floor must not refer back here, or a finished task would not be freed."""
        self.resident, self.floor = resident, Floor(self.id, tell_scheduler)
        self.lane = lane_name(resident, self.frame.input)
        self._change_to(MessageState(self.id, "queued"))

    def launch(self) -> bool:
        """False if it has been launched before."""
        was_launched, self.is_launched = self.is_launched, True
        return not was_launched

    def mark_started(self) -> bool:
        """False if this kernel has noted its start before."""
        was_marked, self.is_marked_started = self.is_marked_started, True
        return not was_marked

    def resume(self) -> None:
        self.floor.grant()
        if self.first_ran_at is None:
            self.first_ran_at = asyncio.get_running_loop().time()
        self._set_status("running")

    def suspend(self) -> None:
        self.floor.withdraw()
        if not self.is_in_triage:  # which goes on beside whatever has the floor
            self._set_status("suspended")

    def enter_triage(self) -> None:
        self.is_in_triage = True
        self._set_status("running")

    def leave_triage(self, has_floor: bool) -> None:
        self.is_in_triage = False
        if not has_floor:
            self._set_status("queued" if self.first_ran_at is None else "suspended")

    def end_with(self, verdict: MessageState) -> None:
        """Has no effect once the task has an outcome."""
        self.verdict = self.verdict or verdict
        self.stoppable.cancel()

    def finish(self, state: MessageState) -> None:
        self.is_in_triage = False
        self._change_to(state)
        self.has_ended.set()

    def _set_status(self, status: Status) -> None:
        if self.state.status != status:
            self._change_to(MessageState(self.id, status))

    def _change_to(self, state: MessageState) -> None:
        self.state, item = state, self.frame.input
        self._announce(Event("message", self.id, self.sender, state=state, topic=item.topic, is_aside=item.is_aside))
