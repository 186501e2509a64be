"""The Node bridge, which lives for one login. Each line on its stdin and stdout is a JSON object."""

import asyncio
import itertools
import json
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

from wakeful_sdk import ToolError

from .runtime import BRIDGE, Runtime

_LINE_LIMIT_BYTES = 1024 * 1024
_LEAVING_S = 2


class NodeBridge:
    """The Node process that plays the bot, and the calls to it.

    `events` gives what the bridge says unasked. The last is always an `ended`, with its `reason`.
    """

    def __init__(self, process: asyncio.subprocess.Process) -> None:
        assert process.stdin
        assert process.stdout
        self._process, self._stdin, self._stdout = process, process.stdin, process.stdout
        self.events: asyncio.Queue[dict[str, Any]] = asyncio.Queue()
        self._answers: dict[int, asyncio.Future[dict[str, Any]]] = {}
        self._numbers = itertools.count(1)
        self._reader = asyncio.create_task(self._read())

    @classmethod
    @asynccontextmanager
    async def start(cls, runtime: Runtime, options: dict[str, object]) -> AsyncIterator["NodeBridge"]:
        process = await asyncio.create_subprocess_exec(
            *(runtime.node, BRIDGE / "main.js", json.dumps(options)),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            env=os.environ | {"NODE_PATH": str(runtime.modules)},
            limit=_LINE_LIMIT_BYTES,
        )
        bridge = cls(process)
        try:
            yield bridge
        finally:
            await bridge.close()

    async def request(self, name: str, arguments: dict[str, object], timeout_s: float) -> Any:
        """If this is cancelled or runs out of time, the bot stops what it was doing."""
        if self._reader.done():
            raise ToolError("the connection to Minecraft was lost")
        number = next(self._numbers)
        answer = self._answers[number] = asyncio.get_running_loop().create_future()
        try:
            self._write({"id": number, "name": name, "arguments": arguments})
            async with asyncio.timeout(timeout_s):
                reply = await answer
        except TimeoutError:
            raise ToolError(f"{name} did not finish in {timeout_s:g} s, and was stopped") from None
        finally:
            del self._answers[number]
            if answer.cancelled():
                self._write({"cancel": number})
        if "error" in reply:
            raise ToolError(reply["error"])
        return reply.get("result")

    async def close(self) -> None:
        """The bridge logs out when its stdin ends, which is also how it follows a plugin that is killed."""
        self._stdin.close()
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._process.wait(), _LEAVING_S)
        finally:
            with suppress(ProcessLookupError):
                self._process.kill()

    def _write(self, message: dict[str, object]) -> None:
        if not self._stdin.is_closing():
            self._stdin.write(f"{json.dumps(message)}\n".encode())

    async def _read(self) -> None:
        try:
            with suppress(ValueError):  # a line that was cut off
                async for line in self._stdout:
                    message = json.loads(line)
                    if "event" in message:
                        self.events.put_nowait(message)
                    elif (answer := self._answers.get(message["id"])) and not answer.done():
                        answer.set_result(message)
        finally:
            self.events.put_nowait({"event": "ended", "reason": "the bridge's process ended"})
            for answer in self._answers.values():
                if not answer.done():
                    answer.set_result({"error": "the connection to Minecraft was lost"})
