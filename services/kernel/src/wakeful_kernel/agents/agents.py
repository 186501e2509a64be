"""Every open task, in the lane of its conversation, and the residents that inputs can be routed to."""

import asyncio
from collections import Counter, deque
from collections.abc import Callable, Coroutine, Iterable
from datetime import UTC, datetime
from typing import Any

from wakeful_common.errors import NotFoundError
from wakeful_common.messages import Event, MessageState, Origin, Preemption, StopRequest, audience_of
from wakeful_common.scopes import with_topic
from wakeful_common.tasks import Background
from wakeful_common.telemetry.metrics import count_preemption
from wakeful_kernel.agents.lane import Lane, view_of
from wakeful_kernel.agents.runner import TaskRunner
from wakeful_kernel.agents.task import ResidentSpec, Task, lane_name, scope_at
from wakeful_kernel.extensions.events import Events
from wakeful_kernel.state.frame import Frame, Input
from wakeful_kernel.state.records import Records
from wakeful_sdk import Sender, ToolContext

_PREEMPTION_LIMIT = 100


class Agents:
    """Holds a lane for each conversation that has open tasks. An idle conversation has none, and costs nothing."""

    def __init__(
        self,
        runner: TaskRunner,
        events: Events,
        background: Background,
        residents: Records[ResidentSpec],
        channels: Records[str],
        triage: Callable[[Lane], Coroutine[Any, Any, None]] | None,
    ) -> None:
        self._runner, self._background, self._triage = runner, background, triage
        self._announce: Callable[[Event], object] = lambda event: background.spawn(events.publish(event))
        self.residents = residents  # by id
        self.channels = channels  # a channel's name -> the id of its resident
        self.lanes: dict[str, Lane] = {}
        self.tasks: dict[str, Task] = {}  # those that are not final yet
        self.open_by_user = Counter[str | None]()
        self.preemptions: deque[Preemption] = deque(maxlen=_PREEMPTION_LIMIT)

    def task(self, message_id: str) -> Task | None:
        return self.tasks.get(message_id)

    def lane_of(self, task: Task) -> Lane:
        return self.lanes[task.lane]

    def is_idle_for(self, item: Input) -> bool:
        return lane_name(self.residents.get(item.resident or ""), item) not in self.lanes

    def caller(self, context: ToolContext) -> Task:
        """Of one of the kernel's own tools, which end with their task."""
        return self.tasks[context.message_id]

    def named(self, name: str) -> ResidentSpec:
        if resident := next((each for each in self.residents.values() if each.name == name), None):
            return resident
        raise NotFoundError(f"There is no resident named {name[:70]!r}.")

    def resident_for(self, origin: Origin | None) -> ResidentSpec | None:
        return self.residents.get(self.channels.get(origin.channel, "")) if origin else None

    def started(self, sender: Sender, topic: str | None, origin: Origin | None) -> list[Task]:
        """First all of the conversation in which that would be said, then the person's own others in that topic."""
        here = self.lanes.get(with_topic(scope_at(self.resident_for(origin), audience_of(sender)), topic))
        elsewhere = [task for lane in reversed(self.lanes.values()) if lane is not here for task in lane.started()]
        own = [task for task in elsewhere if (task.sender.user, task.frame.input.topic) == (sender.user, topic)]
        return [*(here.started() if here else []), *own]

    def admit(self, frame: Frame) -> None:
        frame.admitted_at = asyncio.get_running_loop().time()
        task = self.tasks[frame.input.id] = Task(frame, self._announce)
        self.open_by_user[task.sender.user] += 1
        lane = self._queue(task, self.residents.get(frame.input.resident or ""))
        if frame.input.parent and (parent := self.task(frame.input.parent.id)) and parent.is_stopping:
            lane.halt(StopRequest(Sender(), task.id))

    async def stop(self, request: StopRequest, origin: Origin | None = None) -> list[str]:
        """The ids that were stopped. Returns once that is in the journal, so that no restart brings them back."""
        sender = request.sender
        if request.all:
            return await _ended([task for lane in list(self.lanes.values()) for task in lane.halt(request)])
        if request.id is None:
            started = [task for task in self.started(sender, request.topic, origin) if not task.is_stopping]
            own = [task for task in started if task.sender.user == sender.user]
            target = next((task.id for task in own or started), None)
        else:
            target = request.id
        jobs = [task.id for task in self.tasks.values() if (parent := task.frame.input.parent) and parent.id == target]
        return await _ended(self._halt([target or "", *jobs], sender))

    async def stop_those(self, is_to_stop: Callable[[Input], bool]) -> None:
        """With the work that they have handed over."""
        items = [task.frame.input for task in self.tasks.values()]
        ids = {item.id for item in items if is_to_stop(item)}
        # From the newest, or each would start when the one before it is stopped.
        victims = [item.id for item in reversed(items) if item.id in ids or (item.parent and item.parent.id in ids)]
        await _ended(self._halt(victims, Sender()))

    async def stop_until_none(self, is_to_stop: Callable[[Input], bool]) -> None:
        """For what is about to be erased, which must have no open task left."""
        while True:
            await self._runner.journal.fence()  # a job that has just ended brings a report with that write
            if not any(is_to_stop(task.frame.input) for task in self.tasks.values()):
                return
            await self.stop_those(is_to_stop)

    async def remove(self, resident: ResidentSpec) -> None:
        """Its channels and waiting inputs go to the main agent. What it had started is stopped."""
        if resident.id not in self.residents:
            return
        for channel in [name for name, owner in self.channels.items() if owner == resident.id]:
            self.channels.delete(channel)
        written, stopping = self.residents.delete(resident.id), list[Task]()
        for lane in [lane for lane in self.lanes.values() if lane.resident == resident]:
            steers = [steer for host in lane.started() for steer in lane.steers_for(host)]
            for task in [task for task in lane.waiting() if not task.is_launched and task not in steers]:
                self._leave(lane, task)
                self._queue(task, None)
            lane.halt(StopRequest(Sender(), all=True))
            stopping += lane.tasks.values()
        await written
        await _ended(stopping)

    def start(self, lane: Lane, task: Task) -> None:
        self._background.spawn(self._runner.run(lane, task))

    def finish(self, lane: Lane, task: Task, state: MessageState) -> None:
        task.finish(state)
        del self.tasks[task.id]
        self.open_by_user -= Counter([task.sender.user])
        self._leave(lane, task)

    def note_preemption(self, victim: Task, winner: Task) -> None:
        at = datetime.fromtimestamp(self._runner.clock(), UTC)
        resident = victim.resident.name if victim.resident else None
        self.preemptions.append(Preemption(at, resident, view_of(victim), view_of(winner)))
        count_preemption(winner.frame.input.level)

    def _queue(self, task: Task, resident: ResidentSpec | None) -> Lane:
        if (lane := self.lanes.get(name := lane_name(resident, task.frame.input))) is None:
            lane = self.lanes[name] = Lane(self, resident)
        elif self._triage and not (resident or lane.has_triage):
            lane.has_triage = True
            self._background.spawn(self._triage(lane))
        lane.admit(task)
        return lane

    def _leave(self, lane: Lane, task: Task) -> None:
        lane.give_up(task)
        if not lane.tasks:
            del self.lanes[task.lane]

    def _halt(self, ids: Iterable[str], asker: Sender) -> list[Task]:
        tasks = filter(None, map(self.task, ids))
        return [each for task in tasks for each in self.lane_of(task).halt(StopRequest(asker, task.id))]


async def _ended(tasks: list[Task]) -> list[str]:
    for task in tasks:
        await task.has_ended.wait()
    return [task.id for task in tasks if task.state.status == "stopped"]
