"""The tools, and the task that listens. The A2A library is too slow to import on Wakeful's start-up path."""

import os
from contextlib import closing
from typing import TYPE_CHECKING, Annotated

from msgspec import Meta

from wakeful_sdk import Effect, Media, Plugin, ToolError, require_libraries

from .config import Settings, check
from .store import TaskStore

if TYPE_CHECKING:
    from .peer import Peer

_LONGEST_WAIT_S = 600
_TOOL_TIMEOUT_S = _LONGEST_WAIT_S + 120  # the requests before and after the wait have their own limits

plugin = Plugin("a2a")
settings = plugin.settings(Settings)
check(settings)
require_libraries("a2a", "sse_starlette", install="wakeful[plugins]")
os.environ["OTEL_INSTRUMENTATION_A2A_SDK_ENABLED"] = "false"  # its deprecated tracing, which nothing here collects

Agent = Annotated[str, Meta(max_length=2000, description="A known agent's name, or the URL of an agent or its card")]
Id = Annotated[str, Meta(max_length=1000)]
Wait = Annotated[float, Meta(ge=0, le=_LONGEST_WAIT_S, description="How long to wait for the task to end")]

# The owner chose these addresses, so looking there carries nothing to a stranger.
_KNOWN_AGENTS: dict[str, Effect] = {f"agent={name}": "reads" for name in settings.agents}


@plugin.tool(
    title="Look up another agent",
    effect="fetches",
    effect_when=_KNOWN_AGENTS,
    destinations=["agent"],
    read_only=True,
    parallel=True,
    untrusted=True,
)
async def a2a_discover(agent: Agent = "") -> str:
    """Discover what another AI agent can do, from its A2A (Agent2Agent) card. With no agent, list the known ones."""
    if agent.strip():
        return (await _reach(agent)).describe()
    return "\n".join(f"{name}: {url}" for name, url in settings.agents.items()) or "No agents are known. Give a URL."


@plugin.tool(
    title="Send a message to another agent",
    effect="sends",
    destinations=["agent"],
    parallel=True,
    untrusted=True,
    timeout_s=_TOOL_TIMEOUT_S,
)
async def a2a_ask(
    agent: Agent,
    message: Annotated[str, Meta(max_length=200_000)],
    files: Annotated[tuple[Media, ...], Meta(max_length=20)] = (),
    context_id: Annotated[Id, Meta(description="From an earlier result, to continue that conversation")] = "",
    task_id: Annotated[Id, Meta(description="Only to answer a task that has asked for input")] = "",
    wait_s: Wait = 60,
) -> str | list[str | Media]:
    """Ask another AI agent a question, or delegate a task to a remote agent, over A2A (Agent2Agent)."""
    if not (message.strip() or files):
        raise ToolError("the message is blank")
    return await (await _reach(agent)).ask(message, files, context_id, task_id, wait_s)


@plugin.tool(
    title="Check or cancel another agent's task",
    effect="sends",
    effect_when={"cancel=true": "sends", **_KNOWN_AGENTS},
    destinations=["agent"],
    parallel=True,
    untrusted=True,
    timeout_s=_TOOL_TIMEOUT_S,
)
async def a2a_task(agent: Agent, task_id: Id, wait_s: Wait = 0, cancel: bool = False) -> str | list[str | Media]:
    """Check on a task that was given to another AI agent over A2A: get its status or result, wait, or cancel it."""
    peer = await _reach(agent)
    return await (peer.cancel(task_id) if cancel else peer.follow(task_id, wait_s))


async def _reach(agent: str) -> "Peer":
    from .peer import reach

    return await reach(plugin, settings, agent.strip())


@plugin.on_person_removed
def erase_tasks(user: str) -> None:
    if (path := plugin.data_dir / "tasks.db").exists():
        with closing(TaskStore(path)) as store:
            store.erase(user)


if settings.listen:
    channel = plugin.input_channel("a2a")

    @plugin.task
    async def listen() -> None:
        from .server import serve

        await serve(plugin, channel, settings)
