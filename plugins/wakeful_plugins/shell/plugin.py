"""The shell tools."""

import asyncio
import secrets
from collections import defaultdict
from contextlib import AsyncExitStack
from typing import Annotated

from msgspec import Meta

from wakeful_sdk import Mandate, Plugin, ToolContext, ToolError, ToolOptions, Untrusted

from .confinement import obstacle
from .process import Command
from .shell import Request, Shell, report

plugin = Plugin("shell")

_RUNNING_LIMIT, _ENDED_LIMIT = 8, 32
_REPORT_KEPT_S = 3600

if _OBSTACLE := obstacle():
    print(f"Every command asks for approval. This system cannot run one offline, because {_OBSTACLE}.")
    _EFFECTS: ToolOptions = {"sensitive": True}
    _NETWORK = "Ignored: on this system every command has the network, and asks the user"
else:
    _EFFECTS = {"effect": "undoable", "effect_when": {"network=true": "destroys"}}
    _NETWORK = "Needed to download or pip install. It asks the user"

Line = Annotated[
    str, Meta(min_length=1, max_length=30_000, description="For bash. Use $TMPDIR for /tmp, $SHARED for /shared")
]
Folder = Annotated[str, Meta(max_length=1000, description="Where to run it, within the workspace")]
Network = Annotated[bool, Meta(description=_NETWORK)]
Job = Annotated[str, Meta(max_length=100, description="From shell_start")]

_shell = Shell(plugin)
_jobs: dict[str | None, dict[str, Command]] = defaultdict(dict)  # by person, then by name
_watchers: dict[asyncio.Task[None], str | None] = {}


@plugin.tool(**_EFFECTS | {"title": "Run a command on this computer", "timeout_s": 630})
async def shell_run(
    context: ToolContext,
    command: Line,
    folder: Folder = "",
    timeout_s: Annotated[int, Meta(ge=1, le=600)] = 120,
    network: Network = False,
) -> str:
    """Run a shell command, Python script or program in a terminal, and give its output and exit code."""
    async with _shell.run(_request(context, command, folder, network)) as running:
        has_ended = await running.wait(timeout_s)
    cut_short = f"[Ended after {timeout_s} s. For longer work, use shell_start.]"
    text = report(running) if has_ended else running.take_output() + cut_short
    return text if running.is_offline else Untrusted(text)


@plugin.tool(**_EFFECTS | {"title": "Start a background command on this computer"})
async def shell_start(
    context: ToolContext,
    command: Line,
    folder: Folder = "",
    notify: Annotated[bool, Meta(description="Be told when it ends")] = True,
    network: Network = False,
) -> str:
    """Start a long shell command as a background job, and give the job's id."""
    jobs = _jobs[context.sender.user]
    if sum(job.is_running for job in jobs.values()) >= _RUNNING_LIMIT:
        raise ToolError(f"{_RUNNING_LIMIT} jobs are running, which is the limit; wait for one, or kill it")
    for old in [name for name, job in jobs.items() if not job.is_running][:-_ENDED_LIMIT]:
        del jobs[old]
    mandate, name = await plugin.mandate() if notify else None, f"job-{secrets.token_hex(3)}"
    held = AsyncExitStack()
    jobs[name] = await held.enter_async_context(_shell.run(_request(context, command, folder, network, name)))
    _watchers[watcher := asyncio.create_task(_watch(name, jobs[name], held, mandate))] = context.sender.user
    watcher.add_done_callback(_watchers.pop)
    return f"Started {name}."


# A job outlasts its task, so nothing says which files it has read or who wrote its command. Both count as outside text.
@plugin.tool(title="Read a background job's output", effect="reads", timeout_s=90)
async def shell_output(
    context: ToolContext, job: Job, wait_s: Annotated[int, Meta(ge=0, le=60, description="For it to end")] = 0
) -> str:
    """Give what a background job has printed since it was last asked, and whether it has ended."""
    await (running := _job(context, job)).wait(wait_s)
    return Untrusted(report(running))


@plugin.tool(title="List the background jobs", effect="reads", read_only=True)
async def shell_jobs(context: ToolContext) -> str:
    """List the background jobs."""
    lines = [f"{name} {job.state} {job.line[:200]}" for name, job in _jobs[context.sender.user].items()]
    return Untrusted("\n".join(lines)) if lines else "There are no jobs."


@plugin.tool(title="Stop a background job", effect="undoable")
async def shell_kill(context: ToolContext, job: Job) -> str:
    """Stop a background job, and all that it has started."""
    (running := _job(context, job)).kill()
    await running.wait(5)
    return Untrusted(report(running))


@plugin.on_person_revoked
async def _end_jobs(user: str) -> None:
    watchers = [watcher for watcher, whose in _watchers.items() if whose == user]
    for watcher in watchers:
        watcher.cancel()
    await asyncio.gather(*watchers, return_exceptions=True)


@plugin.on_person_removed
async def _forget(user: str) -> None:
    await _end_jobs(user)
    _jobs.pop(user, None)
    await _shell.forget(user)


async def _watch(name: str, job: Command, held: AsyncExitStack, mandate: Mandate | None) -> None:
    with plugin.busy(is_working=False):
        with plugin.busy():
            async with held:
                await job.wait(None)
        if mandate and not job.was_killed:  # without its output, which must not speak with the owner's voice
            await plugin.inject(
                f"The background job {name} has ended. {job.state} shell_output has what it printed.", mandate=mandate
            )
        await asyncio.sleep(_REPORT_KEPT_S)


def _job(context: ToolContext, name: str) -> Command:
    if name not in (jobs := _jobs[context.sender.user]):
        raise ToolError(f"there is no job {name}. A restart ends all jobs; shell_jobs lists those that there are")
    return jobs[name]


def _request(context: ToolContext, line: str, folder: str, network: bool, job: str | None = None) -> Request:
    if not (path := plugin.workspace.path(folder)).is_dir():
        raise ToolError(f"there is no folder {folder} in the workspace")
    return Request(line, path, network or bool(_OBSTACLE), context.sender.user, context.message_id, job)
