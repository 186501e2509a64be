"""Starts commands, offline or with the network, and never both kinds at once for one person.

An offline command could otherwise use the network through the other, by a pipe or a script that both can reach.
"""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import NamedTuple

from wakeful_sdk import Plugin, ToolError

from .confinement import obstacle
from .environment import Environment, system_paths
from .process import Command
from .temporary import TemporaryFolders
from .tracing import tracing

_TURN_WAIT_S = 20
_NO_NETWORK = re.compile("Network is unreachable|name resolution|not resolve host")
_NO_TMP = re.compile(r"/tmp\b.*Permission denied|Permission denied.*/tmp\b")
_NO_SHARED = re.compile(r"(?<![\w/])/shared\b")


class Request(NamedTuple):
    line: str
    folder: Path
    has_network: bool
    user: str | None
    task: str
    job: str | None = None

    def clashes_with(self, other: "Request") -> bool:
        return self.user == other.user and self.has_network != other.has_network


class Shell:
    """Gives each command its environment, its confinement and its turn."""

    def __init__(self, plugin: Plugin) -> None:
        self._plugin, self._temporary = plugin, TemporaryFolders(plugin)
        self._running: list[Request] = []
        self._environments: dict[str | None, Environment] = {}
        self._one_ended = asyncio.Event()
        self._can_confine = not obstacle()

    @asynccontextmanager
    async def run(self, request: Request) -> AsyncIterator[Command]:
        """Within a call of the request's person."""
        if not (self._can_confine or request.user is None):
            raise ToolError("on this system a command cannot be kept from other people's files, so a guest gets none")
        await self._await_turn(request)
        # Tracing slows a command, and the changes of the one that began first are simply the rest.
        is_traced = self._can_confine and any(each.task != request.task for each in self._running)
        self._running.append(request)
        try:
            async with AsyncExitStack() as held:
                environment = self._environment_of(request.user)
                temporary = held.enter_context(self._temporary.use((request.user, request.task)))
                variables = environment.variables(temporary, request.has_network)
                variables["SHARED"] = str(self._plugin.workspace.shared)
                rules = self._rules(request, environment.home, temporary) if self._can_confine else []
                trace = await held.enter_async_context(tracing(self._plugin)) if is_traced else None
                async with await Command.start(request.line, request.folder, variables, rules, trace) as command:
                    yield command
        finally:
            self._running.remove(request)
            self._one_ended.set()
            self._one_ended.clear()

    async def forget(self, user: str) -> None:
        """Their home folder goes with their workspace."""
        self._environments.pop(user, None)
        await self._temporary.erase(user)

    def _environment_of(self, user: str | None) -> Environment:
        if user not in self._environments:
            home = self._plugin.data_dir if user is None else self._plugin.workspace.root.with_name("shell")
            self._environments[user] = Environment(home)
        return self._environments[user]

    def _rules(self, request: Request, home: Path, temporary: Path) -> list[str]:
        workspace = self._plugin.workspace
        return [
            *(f"read:{path}" for path in system_paths(is_owner=request.user is None)),
            *(f"own:{workspace.root}", f"own:{temporary}", f"shared:{workspace.shared}"),
            *([f"own:{home}"] if request.has_network else [f"read:{home}", "offline"]),
        ]

    async def _await_turn(self, request: Request) -> None:
        try:
            async with asyncio.timeout(_TURN_WAIT_S):
                while others := [each for each in self._running if each.clashes_with(request)]:
                    if job := next((each.job for each in others if each.job), None):
                        raise _clash(request, job, "Wait for it with shell_output, or end it with shell_kill")
                    await self._one_ended.wait()
        except TimeoutError:
            raise _clash(request, "another command", "Try again later") from None


def report(command: Command) -> str:
    """What it has printed since the last report, its state, and a way round what it may have run into."""
    output = command.take_output()
    text = output + command.state
    if any(_NO_TMP.search(line[:500]) for line in output.splitlines()):
        text += "\n[/tmp cannot be used. Use $TMPDIR.]"
    if command.has_failed and _NO_SHARED.search(command.line):
        text += "\n[In a command, /shared is $SHARED.]"
    if command.is_offline and (command.has_failed or _NO_NETWORK.search(output)):
        text += "\n[It ran offline. Only if it needs the network or installs something, set network=true.]"
    return text


def _clash(request: Request, other: str, advice: str) -> ToolError:
    if request.has_network:
        return ToolError(f"{other} is running offline, so no command may have the network. {advice}")
    return ToolError(
        f"{other} is running with the network, so no command may run offline. {advice}, or set network=true"
    )
