"""One command: a process group that ends as a whole, and as much of its output as is kept."""

import asyncio
import os
import shutil
import signal
from contextlib import suppress
from pathlib import Path
from typing import Self

from wakeful_sdk import ToolError

_HEAD_BYTES, _TAIL_BYTES = 64 * 1024, 192 * 1024
# The group has a watchdog, which reads a pipe that only this process holds: however that dies, the group does.
_WRAPPER = 'exec 3<&0 </dev/null; ( { read -r _ <&3; kill -9 0; } >/dev/null 2>&1 & ); exec "$0" -c "$1" 3<&-'
_PLAIN_OUTPUT = {"TERM": "dumb", "NO_COLOR": "1", "PAGER": "cat", "GIT_TERMINAL_PROMPT": "0", "PYTHONUNBUFFERED": "1"}


class Command:
    """A running shell command and its output. Leaving it as a context kills whatever is left of the group."""

    def __init__(self, line: str, process: asyncio.subprocess.Process, output: int, lifeline: int) -> None:
        self.line, self._process, self._output, self._lifeline = line, process, output, lifeline
        self.was_killed = self._is_closed = False
        self._kept, self._dropped_bytes = bytearray(), 0
        os.set_blocking(output, False)
        asyncio.get_running_loop().add_reader(output, self._read)

    @classmethod
    async def start(cls, line: str, folder: Path) -> Self:
        if "\0" in line:
            raise ToolError("a command cannot hold a NUL character")
        # Pipes of our own, since asyncio would wait for them, and something left in the background holds them open.
        (output, its_output), (its_lifeline, lifeline) = os.pipe(), os.pipe()
        try:
            process = await asyncio.create_subprocess_exec(
                *("/bin/sh", "-c", _WRAPPER, shutil.which("bash") or "/bin/sh", line),
                cwd=folder,
                env=os.environ | _PLAIN_OUTPUT,
                stdin=its_lifeline,
                stdout=its_output,
                stderr=its_output,
                process_group=0,
            )
        except BaseException:
            os.close(output)
            os.close(lifeline)
            raise
        finally:
            os.close(its_output)
            os.close(its_lifeline)
        return cls(line, process, output, lifeline)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._kill_group()
        self._read()
        self._is_closed = True
        asyncio.get_running_loop().remove_reader(self._output)
        os.close(self._output)
        os.close(self._lifeline)

    @property
    def is_running(self) -> bool:
        return self._process.returncode is None

    @property
    def state(self) -> str:
        if (code := self._process.returncode) is None:
            return "[Still running.]"
        return f"[Exit code {code}.]" if code >= 0 else f"[Killed by signal {-code}.]"

    async def wait(self, timeout_s: float | None) -> bool:
        """Whether it has ended."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._process.wait(), timeout_s)
        return not self.is_running

    def kill(self) -> None:
        self.was_killed = self.is_running
        self._kill_group()

    def report(self) -> str:
        return self.take_output() + self.state

    def take_output(self) -> str:
        self._read()
        data, dropped_bytes = bytes(self._kept), self._dropped_bytes
        self._kept, self._dropped_bytes = bytearray(), 0
        if dropped_bytes:
            data = data[:_HEAD_BYTES] + f"\n[{dropped_bytes:,} bytes left out]\n".encode() + data[_HEAD_BYTES:]
        text = data.decode(errors="replace")  # no guess: one stray byte would garble all of it
        return text + "\n" * bool(text and not text.endswith("\n"))

    def _kill_group(self) -> None:
        if not self._is_closed:  # until then, the watchdog keeps its id from being used again
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)

    def _read(self) -> None:
        if self._is_closed:
            return
        with suppress(BlockingIOError):
            if not (data := os.read(self._output, 1024 * 1024)):  # no pipe holds more
                asyncio.get_running_loop().remove_reader(self._output)
            self._kept += data
            if (excess := len(self._kept) - _HEAD_BYTES - _TAIL_BYTES) > 0:
                del self._kept[_HEAD_BYTES : _HEAD_BYTES + excess]
                self._dropped_bytes += excess
