"""An agent: a scheduler, and the tasks on which its effects are carried out."""

import asyncio
from collections import deque
from collections.abc import Iterator
from datetime import UTC, datetime

from msgspec import Struct

from wakeful_common.messages import Event, MessageState, Preemption, Status, StopRequest, TaskView
from wakeful_common.metrics import count_preemption
from wakeful_common.scopes import residents_scope
from wakeful_common.tasks import Background
from wakeful_kernel.agents.task import Task
from wakeful_kernel.extensions.registry import Reach
from wakeful_kernel.parts import Parts
from wakeful_kernel.scheduling import scheduler

CRASH_LIMIT = 3
_QUOTED_CHARS = 120


class Charter(Struct, frozen=True):
    """What a resident was made with."""

    id: str
    name: str
    instructions: str
    allowed_tools: list[str] | None


class Agent:
    """The main agent, or with a charter a resident."""

    def __init__(self, parts: Parts, background: Background, charter: Charter | None = None) -> None:
        self._parts, self._background, self.charter = parts, background, charter
        self._scheduler = scheduler.Scheduler()
        self._steers: dict[str, Task] = {}
        self.tasks: dict[str, Task] = {}  # those that are not final yet
        self.instructions = charter.instructions if charter else ""
        self.reach: Reach = "resident" if charter else "main"
        self.changed = asyncio.Event()
        self.preemptions: deque[Preemption] = deque(maxlen=100)

    def conversation_with(self, audience: str) -> str:
        return residents_scope(self.charter.id, audience) if self.charter else audience

    @property
    def running(self) -> Task | None:
        return self.tasks.get(self._scheduler.running or "")

    def waiting(self) -> Iterator[Task]:
        return (self.tasks[task_id] for task_id in self._scheduler.waiting())

    @property
    def is_held(self) -> bool:
        return self._scheduler.is_held

    def started(self) -> list[Task]:
        """The running task first, then the others from the newest."""
        return [self.tasks[task_id] for task_id in self._scheduler.started()]

    def steers_for(self, host: Task) -> list[Task]:
        return [task for task in self._steers.values() if task.frame.input.steers == host.id and not task.is_launched]

    def admit(self, task: Task) -> None:
        item = task.frame.input
        self.tasks[task.id] = task
        if item.steers:
            self._steers[task.id] = task
        self._announce(task, MessageState(task.id, "queued"))
        if task.frame.crashes >= CRASH_LIMIT:
            error = f"Wakeful went down {CRASH_LIMIT} times while it worked on this, so it was given up."
            self.end(task, MessageState(task.id, "failed", error=error))
            return
        self.tell(scheduler.Arrived(task.id, item.level, item.sender.user))
        if task.frame.is_parked:  # it goes straight back to waiting, so that it can be answered whatever else runs
            self._launch(task)

    def give_up(self, task: Task) -> None:
        """Let a task that has not been launched move to another agent."""
        del self.tasks[task.id]
        self._steers.pop(task.id, None)
        self.tell(scheduler.Finished(task.id))

    def hand_to_triage(self, task: Task) -> None:
        task.is_in_triage = True
        self._set_status(task, "running")
        self._launch(task)
        self.tell(scheduler.Claimed(task.id))

    def take_back(self, task: Task) -> None:
        task.is_in_triage = False
        if task is not self.running:
            self._set_status(task, "queued" if task.first_ran_at is None else "suspended")
        self.tell(scheduler.Returned(task.id))

    def halt(self, request: StopRequest) -> list[Task]:
        effects = self._scheduler.handle(scheduler.StopAsked(request.sender.user, request.id, request.all))
        halted = [self.tasks[effect.id] for effect in effects if isinstance(effect, scheduler.Halt)]
        # What was to join a stopped task would make no sense alone.
        steers = [steer for task in halted for steer in self.steers_for(task) if steer not in halted]
        for steer in steers:
            self.end(steer, MessageState(steer.id, "stopped"))
        self._carry_out(effects)
        return halted + steers

    def end(self, task: Task, verdict: MessageState) -> None:
        task.end_with(verdict)
        self._launch(task)

    def finish(self, task: Task, state: MessageState) -> None:
        task.is_in_triage = False
        self._announce(task, state)
        task.has_ended.set()
        self.give_up(task)

    def tell(self, event: scheduler.Event) -> None:
        self._carry_out(self._scheduler.handle(event))

    def _carry_out(self, effects: list[scheduler.Effect]) -> None:
        self.changed.set()
        match effects[-2:]:
            case [scheduler.Suspend(victim), scheduler.Run(winner)] if not self.tasks[victim].frame.is_parked:
                at, name = datetime.fromtimestamp(self._parts.clock(), UTC), self.charter.name if self.charter else None
                self.preemptions.append(Preemption(at, name, view_of(self.tasks[victim]), view_of(self.tasks[winner])))
                count_preemption(self.tasks[winner].frame.input.level)
        for effect in effects:
            task = self.tasks[effect.id]
            match effect:
                case scheduler.Run():
                    task.floor.grant()
                    if task.first_ran_at is None:
                        task.first_ran_at = asyncio.get_running_loop().time()
                    self._set_status(task, "running")
                    self._launch(task)
                case scheduler.Suspend():
                    task.floor.withdraw()
                    if not task.is_in_triage:  # which goes on beside whatever has the floor
                        self._set_status(task, "suspended")
                case scheduler.Halt():
                    self.end(task, MessageState(task.id, "stopped"))

    def _launch(self, task: Task) -> None:
        if not task.is_launched:
            task.is_launched = True
            self._background.spawn(task.run())

    def _set_status(self, task: Task, status: Status) -> None:
        if task.state.status != status:
            self._announce(task, MessageState(task.id, status))

    def _announce(self, task: Task, state: MessageState) -> None:
        task.state = state
        self._background.spawn(self._parts.events.publish(Event("message", task.id, task.sender, state=state)))


def view_of(task: Task) -> TaskView:
    item, answered = task.frame.input, {message.tool_call_id for message in task.frame.messages}
    tool = next((call.name for call in task.frame.calls if call.id not in answered), None)
    at, text = datetime.fromtimestamp(item.accepted_at, UTC), item.text[:_QUOTED_CHARS]
    return TaskView(task.id, text, item.level, item.sender.user, item.sender.group, task.state.status, at, tool)
