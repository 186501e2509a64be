"""While a conversation's task runs long, a helper with quick tools looks at what waits there, one input at a time."""

import asyncio
from contextlib import suppress
from itertools import islice

from wakeful_common.settings import Settings
from wakeful_kernel.agents.lane import Lane
from wakeful_kernel.agents.task import Task
from wakeful_kernel.state.frame import Deferred, Started
from wakeful_kernel.turn.outage import Outage


async def run_triage(settings: Settings, outage: Outage, lane: Lane) -> None:
    claimed: Task | None = None
    while lane.tasks:
        lane.changed.clear()
        due_at = None if claimed and claimed.is_in_triage else _due_at(lane, settings)
        if due_at is not None and due_at <= asyncio.get_running_loop().time():
            due_at = None
            if claimed := _next(lane, outage):
                lane.hand_to_triage(claimed)
        with suppress(TimeoutError):
            async with asyncio.timeout_at(due_at):
                await lane.changed.wait()


def _due_at(lane: Lane, settings: Settings) -> float | None:
    running, backlog = lane.running, list(islice(lane.waiting(), settings.triage_backlog))
    if running is None or lane.is_held or running.first_ran_at is None or len(backlog) < settings.triage_backlog:
        return None
    return running.first_ran_at + settings.triage_after_s


def _next(lane: Lane, outage: Outage) -> Task | None:
    """A reminder needs no model, and depends on nothing before it."""
    deferred = [task for task in lane.tasks.values() if Deferred() in task.frame.steps]
    for task in filter(_is_untouched, lane.waiting()):
        if task.frame.input.has_answer or not (outage.is_on or any(_is_behind(task, each) for each in deferred)):
            return task
    return None


def _is_untouched(task: Task) -> bool:
    """Not what has been deferred, is meant for the running task, or was under way before a restart."""
    frame = task.frame
    return not (
        task.is_launched or frame.input.steers or frame.calls or Started() in frame.steps or Deferred() in frame.steps
    )


def _is_behind(task: Task, deferred: Task) -> bool:
    """It has waited in line behind that one, so it may depend on it."""
    ours, theirs = task.frame, deferred.frame
    has_met_it_waiting = deferred.first_ran_at is None or ours.admitted_at <= deferred.first_ran_at or ours.is_recovered
    return has_met_it_waiting and (-theirs.input.level, theirs.key) < (-ours.input.level, ours.key)
