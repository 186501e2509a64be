"""Starts commands, offline or with the network, and never both kinds at once.

An offline command could otherwise use the network through the other, by a pipe or a script that both can reach.
"""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from wakeful_sdk import Plugin, ToolError

from .environment import Environment
from .process import Command
from .temporary import TemporaryFolders

_TURN_WAIT_S = 20
_NO_NETWORK = re.compile("Network is unreachable|name resolution|not resolve host")
_NO_TMP = re.compile(r"/tmp\b.*Permission denied|Permission denied.*/tmp\b")


class Request(NamedTuple):
    line: str
    folder: Path
    has_network: bool
    task: str
    job: str | None = None


class Shell:
    """Gives each command its environment, its confinement and its turn."""

    def __init__(self, plugin: Plugin) -> None:
        self._plugin, self._temporary = plugin, TemporaryFolders(plugin)
        self._running: list[Request] = []
        self._one_ended = asyncio.Event()

    @asynccontextmanager
    async def run(self, request: Request) -> AsyncIterator[Command]:
        await self._await_turn(request)
        self._running.append(request)
        try:
            with self._temporary.use(request.task) as temporary:
                rules = [f"write:{self._plugin.workspace.root}", f"write:{temporary}"]
                rules += [f"list:{folder}" for folder in self._environment.folders]
                variables = self._environment.variables(temporary, request.has_network)
                started = Command.start(request.line, request.folder, variables, [] if request.has_network else rules)
                async with await started as command:
                    yield command
        finally:
            self._running.remove(request)
            self._one_ended.set()
            self._one_ended.clear()

    @cached_property
    def _environment(self) -> Environment:
        return Environment(self._plugin.data_dir)

    async def _await_turn(self, request: Request) -> None:
        try:
            async with asyncio.timeout(_TURN_WAIT_S):
                while others := [each for each in self._running if each.has_network != request.has_network]:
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
    if command.is_offline and (command.has_failed or _NO_NETWORK.search(output)):
        text += "\n[It ran offline. Only if it needs the network or installs something, set network=true.]"
    return text


def _clash(request: Request, other: str, advice: str) -> ToolError:
    if request.has_network:
        return ToolError(f"{other} is running offline, so no command may have the network. {advice}")
    return ToolError(
        f"{other} is running with the network, so no command may run offline. {advice}, or set network=true"
    )
