"""What the pages show of the schedulers."""

from wakeful_common.messages import AgentView, Empty, SchedulerView
from wakeful_kernel.agents.agents import Agents
from wakeful_kernel.agents.lane import Lane, view_of

_WAITING_LIMIT = 50


async def scheduler_view(agents: Agents, _: Empty) -> SchedulerView:
    views: list[AgentView] = []
    for resident in [None, *agents.residents.values()]:
        busy = [_of_lane(lane) for lane in agents.lanes.values() if lane.resident == resident]
        views += busy or [AgentView(resident.name if resident else None, None, [], [], 0)]
    return SchedulerView(views, list(agents.preemptions))


def _of_lane(lane: Lane) -> AgentView:
    running, waiting = lane.running, [task for task in lane.waiting() if not task.is_in_triage]
    return AgentView(
        resident=lane.resident.name if lane.resident else None,
        running=view_of(running) if running else None,
        suspended=[view_of(task) for task in lane.started() if task is not running],
        waiting=list(map(view_of, waiting[:_WAITING_LIMIT])),
        waiting_count=len(waiting),
    )
