"""An agent's process, as a transport for the library, whose own would read any amount of anything."""

import asyncio
import json
import os
from contextlib import suppress
from typing import Any, Self

import psutil

from wakeful_sdk import Plugin

from .config import Agent

_MIB = 1024 * 1024
_LINE_LIMIT_BYTES = 16 * _MIB
_OUTPUT_LIMIT_BYTES, _MESSAGE_LIMIT, _NOISE_LIMIT_LINES = 256 * _MIB, 200_000, 100  # for each question
_LAST_WORDS_LIMIT_CHARS, _LOGGED_LIMIT_LINES = 500, 1000
_EXIT_GRACE_S, _CHECK_EVERY_S = 1, 0.5


class AgentError(Exception):
    """What the agent did wrong, as in "it exited"."""


class AgentProcess:
    """Starts and ends an agent's process, and carries JSON lines to and from it."""

    def __init__(self, name: str, agent: Agent, process: asyncio.subprocess.Process) -> None:
        self._name, self._agent, self._process = name, agent, process
        self.problem: str | None = None  # why it has ended
        self.has_ended = asyncio.Event()
        self.renew_allowance()
        self._logging = asyncio.create_task(self._read_errors())
        self._watching = asyncio.create_task(self._watch())

    @classmethod
    async def start(cls, plugin: Plugin, name: str, agent: Agent) -> Self:
        def expanded(value: object) -> str:
            return str(value).replace("${workspaceFolder}", str(plugin.workspace.root))

        try:
            process = await asyncio.create_subprocess_exec(
                *map(expanded, [agent.command, *agent.args]),
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                stderr=asyncio.subprocess.PIPE,
                # The sandbox has left only TMPDIR, proxies and the like in ours.
                env=dict(os.environ) | {key: expanded(value) for key, value in agent.variables.items()},
                # Its session is in the workspace, but not its start: npx would run what a model has put there.
                cwd=plugin.data_dir,
                limit=_LINE_LIMIT_BYTES,
            )
        except (OSError, ValueError) as error:
            hint = " (the sandbox allows only system folders and the workspace)" * isinstance(error, PermissionError)
            raise AgentError(f"it cannot be started: {error}{hint}. The owner must mend its setting") from None
        return cls(name, agent, process)

    @property
    def is_running(self) -> bool:
        return self._process.returncode is None and not self.has_ended.is_set()

    def renew_allowance(self) -> None:
        self._bytes = self._messages = self._noise = self._logged = 0
        self.last_words = ""

    def end(self, problem: str) -> None:
        """Kills it and all that it has started. It shares the plugin's process group, so as to end with the plugin."""
        if self.has_ended.is_set():
            return
        self.problem = problem
        self.has_ended.set()
        if self._process.returncode is None:
            with suppress(psutil.Error):
                root = psutil.Process(self._process.pid)
                for process in [root, *root.children(recursive=True)]:
                    with suppress(psutil.Error):
                        process.kill()
        assert self._process.stdin
        self._process.stdin.close()

    async def send(self, message: dict[str, Any]) -> None:
        assert self._process.stdin
        if not self.has_ended.is_set():
            with suppress(ConnectionError):  # its exit is about to be seen, and says more
                self._process.stdin.write(json.dumps(message).encode() + b"\n")
                await self._process.stdin.drain()

    async def receive(self) -> dict[str, Any] | None:
        try:
            while not self.has_ended.is_set():
                await asyncio.sleep(0)  # or a flood would keep its own messages from being handled
                if message := self._message_in(await self._read_line()):
                    return message
        except AgentError as error:
            self.end(str(error))
        return None

    async def close(self) -> None:
        self.end("it was closed")

    async def _read_line(self) -> bytes:
        assert self._process.stdout
        try:
            line = await self._process.stdout.readline()
        except ValueError:
            raise AgentError(f"it wrote a line of over {_LINE_LIMIT_BYTES // _MIB} MiB") from None
        if not line:
            await asyncio.wait([self._watching], timeout=_CHECK_EVERY_S + 2 * _EXIT_GRACE_S)
            raise AgentError("it closed its output")
        self._bytes, self._messages = self._bytes + len(line), self._messages + 1
        if self._bytes > _OUTPUT_LIMIT_BYTES or self._messages > _MESSAGE_LIMIT:
            raise AgentError("it sent messages without end")
        return line

    def _message_in(self, line: bytes) -> dict[str, Any] | None:
        with suppress(ValueError, RecursionError):
            if isinstance(message := json.loads(line), dict) and message.get("jsonrpc") == "2.0":
                return message
        self._log(line)  # a banner or two is common
        self._noise += bool(line.strip())
        if self._noise > _NOISE_LIMIT_LINES:
            raise AgentError("it writes text that is not the Agent Client Protocol. The owner must check its setting")
        return None

    async def _watch(self) -> None:
        """`wait` alone would also wait for the pipes, which a child that it left behind may hold."""
        while self._process.returncode is None:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._process.wait(), _CHECK_EVERY_S)
        await asyncio.wait([self._logging], timeout=_EXIT_GRACE_S)
        await asyncio.sleep(_CHECK_EVERY_S)  # for an answer that is still in the pipe
        self.end(f"it exited with status {self._process.returncode}")

    async def _read_errors(self) -> None:
        assert self._process.stderr
        while not self._process.stderr.at_eof():
            with suppress(ValueError):  # too long a line, which is dropped
                self._log(await self._process.stderr.readline())
            await asyncio.sleep(0)

    def _log(self, line: bytes) -> None:
        if text := self._agent.masked(line.decode(errors="replace")).strip()[:_LAST_WORDS_LIMIT_CHARS]:
            self.last_words = f"{self.last_words} {text}".strip()[-_LAST_WORDS_LIMIT_CHARS:]
            if (logged := self._logged) < _LOGGED_LIMIT_LINES:
                self._logged = logged + 1
                print(f"{self._name}: {text}")
