"""While the main task runs long, a helper with read-only tools looks at what waits, one input at a time."""

import asyncio
from contextlib import suppress
from itertools import islice

from wakeful_common.settings import Settings
from wakeful_kernel.agents.agent import Agent
from wakeful_kernel.agents.task import Task
from wakeful_kernel.state.frame import Deferred, Started
from wakeful_kernel.turn.outage import Outage


async def run_triage(agent: Agent, settings: Settings, outage: Outage) -> None:
    claimed: Task | None = None
    while True:
        agent.changed.clear()
        due_at = None if claimed and claimed.is_in_triage else _due_at(agent, settings)
        if due_at is not None and due_at <= asyncio.get_running_loop().time():
            due_at = None
            if claimed := next((task for task in agent.waiting() if _is_fit(task, outage)), None):
                agent.hand_to_triage(claimed)
        with suppress(TimeoutError):
            async with asyncio.timeout_at(due_at):
                await agent.changed.wait()


def _due_at(agent: Agent, settings: Settings) -> float | None:
    running, backlog = agent.running, list(islice(agent.waiting(), settings.triage_backlog))
    if running is None or agent.is_held or running.first_ran_at is None or len(backlog) < settings.triage_backlog:
        return None
    return running.first_ran_at + settings.triage_after_s


def _is_fit(task: Task, outage: Outage) -> bool:
    """Not what has been deferred, is meant for the running task, or was under way before a restart."""
    frame = task.frame
    if outage.is_on and not frame.input.has_answer:  # it would only be told "busy", or be answered out of turn
        return False
    return not (
        task.is_launched or frame.input.steers or frame.calls or Started() in frame.steps or Deferred() in frame.steps
    )
