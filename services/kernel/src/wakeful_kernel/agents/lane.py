"""A lane: one conversation's scheduler, and the tasks on which its effects are carried out."""

import asyncio
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Protocol

from wakeful_common.messages import MessageState, StopRequest, TaskView
from wakeful_kernel.agents.task import ResidentSpec, Task
from wakeful_kernel.scheduling import scheduler
from wakeful_kernel.state.frame import Frame

CRASH_LIMIT = 3
_QUOTED_CHARS = 120


class Host(Protocol):
    """Whoever holds the lanes."""

    def admit(self, frame: Frame) -> None: ...

    def start(self, lane: "Lane", task: Task) -> None: ...

    def finish(self, lane: "Lane", task: Task, state: MessageState) -> None: ...

    def note_preemption(self, victim: Task, winner: Task) -> None: ...


class Lane:
    """Decides when each of a conversation's tasks runs, and has its host run it."""

    def __init__(self, host: Host, resident: ResidentSpec | None) -> None:
        self.host, self.resident = host, resident
        self._scheduler = scheduler.Scheduler()
        self._steers: dict[str, Task] = {}
        self.tasks: dict[str, Task] = {}  # those that are not final yet
        self.instructions = resident.instructions if resident else ""
        self.has_triage = False
        self.changed = asyncio.Event()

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

    def unfinished_work(self, own: Task) -> list[Frame]:
        """The other tasks that have started."""
        return [task.frame for task in self.started() if task is not own and task.frame.began]

    def held_up_work(self) -> list[Frame]:
        return [task.frame for task in self.waiting()]

    def steers_for(self, host: Task) -> list[Task]:
        return [task for task in self._steers.values() if task.frame.input.steers == host.id and not task.is_launched]

    def admit(self, task: Task) -> None:
        item = task.frame.input
        self.tasks[task.id] = task
        if item.steers:
            self._steers[task.id] = task
        task.queue_at(self.resident, self.tell)
        if task.frame.crashes >= CRASH_LIMIT:
            error = f"Wakeful went down {CRASH_LIMIT} times while it worked on this, so it was given up."
            self.end(task, MessageState(task.id, "failed", error=error))
            return
        self.tell(scheduler.Arrived(task.id, item.level, item.sender.user))
        if task.frame.is_parked:  # it goes straight back to waiting, so that it can be answered whatever else runs
            self._launch(task)

    def give_up(self, task: Task) -> None:
        """It has ended, or has not been launched and moves to another lane."""
        del self.tasks[task.id]
        self._steers.pop(task.id, None)
        self.tell(scheduler.Finished(task.id))

    def hand_to_triage(self, task: Task) -> None:
        task.enter_triage()
        self._launch(task)
        self.tell(scheduler.Claimed(task.id))

    def take_back(self, task: Task) -> None:
        task.leave_triage(has_floor=task is self.running)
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

    def tell(self, event: scheduler.Event) -> None:
        self._carry_out(self._scheduler.handle(event))

    def _carry_out(self, effects: list[scheduler.Effect]) -> None:
        self.changed.set()
        match effects[-2:]:
            case [scheduler.Suspend(victim), scheduler.Run(winner)] if not self.tasks[victim].frame.is_parked:
                self.host.note_preemption(self.tasks[victim], self.tasks[winner])
        for effect in effects:
            task = self.tasks[effect.id]
            match effect:
                case scheduler.Run():
                    task.resume()
                    self._launch(task)
                case scheduler.Suspend():
                    task.suspend()
                case scheduler.Halt():
                    self.end(task, MessageState(task.id, "stopped"))

    def _launch(self, task: Task) -> None:
        if task.launch():
            self.host.start(self, task)


def view_of(task: Task) -> TaskView:
    item, answered = task.frame.input, {message.tool_call_id for message in task.frame.messages}
    tool = next((call.name for call in task.frame.calls if call.id not in answered), None)
    at, text = datetime.fromtimestamp(item.accepted_at, UTC), item.text[:_QUOTED_CHARS]
    user, group, status = item.sender.user, item.sender.group, task.state.status
    return TaskView(task.id, text, item.level, user, group, status, at, tool, item.topic, item.is_aside)
