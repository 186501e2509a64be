"""The main agent and its residents, and which of them an input belongs to."""

import asyncio
from collections.abc import Callable, Iterator
from functools import partial

from wakeful_common.errors import NotFoundError
from wakeful_common.messages import Event, Origin, StopRequest
from wakeful_common.tasks import Background
from wakeful_kernel.agents.agent import Agent
from wakeful_kernel.agents.runner import TaskRunner
from wakeful_kernel.agents.task import ResidentSpec, Task
from wakeful_kernel.extensions.events import Events
from wakeful_kernel.state.frame import Frame
from wakeful_kernel.state.records import Records
from wakeful_sdk import Sender, ToolContext


class Agents:
    """Holds every agent, and so every open task."""

    def __init__(
        self,
        runner: TaskRunner,
        events: Events,
        background: Background,
        specs: Records[ResidentSpec],
        channels: Records[str],
    ) -> None:
        self._new_agent = partial(Agent, lambda agent, task: background.spawn(runner.run(agent, task)), runner.clock)
        self._announce: Callable[[Event], object] = lambda event: background.spawn(events.publish(event))
        self._specs = specs
        self.channels = channels  # a channel's name -> the id of its resident
        self.main = self._new_agent()
        self._leaving: list[Agent] = []
        self.residents = {each.id: self._new_agent(each) for each in specs.values()}

    def __iter__(self) -> Iterator[Agent]:
        return iter([self.main, *self.residents.values(), *self._leaving])

    @property
    def open_count(self) -> int:
        return sum(len(agent.tasks) for agent in self)

    def task(self, message_id: str) -> Task | None:
        return next((agent.tasks[message_id] for agent in self if message_id in agent.tasks), None)

    def agent_of(self, task: Task) -> Agent:
        return next(agent for agent in self if task.id in agent.tasks)

    def caller(self, context: ToolContext) -> Task:
        """Of one of the kernel's own tools, which end with their task."""
        task = self.task(context.message_id)
        assert task
        return task

    def named(self, name: str) -> Agent:
        for agent in self.residents.values():
            if agent.resident and agent.resident.name == name:
                return agent
        raise NotFoundError(f"There is no resident named {name[:70]!r}.")

    def owner_of(self, origin: Origin | None) -> Agent:
        return self.residents.get(self.channels.get(origin.channel, ""), self.main) if origin else self.main

    def started(self, origin: Origin | None) -> list[Task]:
        """Every agent's, beginning with the agent that `origin` is routed to."""
        return [task for agent in dict.fromkeys([self.owner_of(origin), *self]) for task in agent.started()]

    def admit(self, frame: Frame) -> None:
        agent = self.residents.get(frame.input.resident or "", self.main)
        frame.admitted_at = asyncio.get_running_loop().time()
        agent.admit(Task(frame, self._announce))

    async def stop(self, request: StopRequest, origin: Origin | None = None) -> list[str]:
        """The ids that were stopped. Returns once that is in the journal, so that no restart brings them back."""
        agents = list(self)
        if not request.all and request.id is None:
            own = next((task for task in self.started(origin) if task.sender.user == request.sender.user), None)
            agents = [self.agent_of(own) if own else self.owner_of(origin)]
        return await _ended([task for agent in agents for task in agent.halt(request)])

    async def stop_all_from(self, account: Origin) -> None:
        def is_from_it(origin: Origin | None) -> bool:
            return origin is not None and Origin(origin.channel, origin.account) == account

        tasks = [task for agent in self for task in agent.tasks.values() if is_from_it(task.frame.input.origin)]
        for task in tasks:
            self.agent_of(task).halt(StopRequest(Sender(), task.id))
        await _ended(tasks)

    async def add(self, spec: ResidentSpec) -> None:
        self.residents[spec.id] = self._new_agent(spec)
        await self._specs.put(spec.id, spec)

    async def remove(self, agent: Agent) -> None:
        """Its channels and waiting inputs go to the main agent. What it had started is stopped."""
        if (spec := agent.resident) is None or self.residents.pop(spec.id, None) is None:
            return
        self._leaving.append(agent)
        for channel in [name for name, owner in self.channels.items() if owner == spec.id]:
            self.channels.delete(channel)
        written = self._specs.delete(spec.id)
        steers = [steer for host in agent.started() for steer in agent.steers_for(host)]
        for task in [task for task in agent.waiting() if not task.is_launched and task not in steers]:
            agent.give_up(task)
            self.main.admit(task)
        agent.halt(StopRequest(Sender(), all=True))
        await written
        await _ended(list(agent.tasks.values()))
        self._leaving.remove(agent)


async def _ended(tasks: list[Task]) -> list[str]:
    for task in tasks:
        await task.has_ended.wait()
    return [task.id for task in tasks if task.state.status == "stopped"]
