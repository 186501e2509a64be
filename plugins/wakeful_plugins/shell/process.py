"""One command: a tree of processes that ends as a whole, and as much of its output as is kept."""

import asyncio
import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path
from typing import Self

from wakeful_sdk import ToolError

_HEAD_BYTES, _TAIL_BYTES = 64 * 1024, 192 * 1024
# The plugin's folder has no name to be imported by. Nothing in the workspace or the variables affects this Python.
_SUPERVISOR = (
    "import sys; sys.modules['shell'] = package = type(sys)('shell'); package.__path__ = [sys.argv[1]]; "
    "from shell.supervisor import main; main(sys.argv[2:])"
)


class Command:
    """A running shell command and its output. Leaving it as a context kills whatever is left of it."""

    def __init__(
        self, line: str, is_offline: bool, process: asyncio.subprocess.Process, output: int, lifeline: int
    ) -> None:
        self.line, self.is_offline, self._process, self._output = line, is_offline, process, output
        self._lifeline = os.fdopen(lifeline, "wb")
        self.was_killed = self._is_closed = False
        self._kept, self._dropped_bytes = bytearray(), 0
        os.set_blocking(output, False)
        asyncio.get_running_loop().add_reader(output, self._read)

    @classmethod
    async def start(
        cls, line: str, folder: Path, variables: dict[str, str], rules: list[str], trace: int | None
    ) -> Self:
        """The `rules` are the supervisor's. It writes the paths that the command changes to `trace`."""
        if "\0" in line:
            raise ToolError("a command cannot hold a NUL character")
        # Pipes of our own, since asyncio would wait for them, and something left in the background holds them open.
        (output, its_output), (its_lifeline, lifeline) = os.pipe(), os.pipe()
        traces = [] if trace is None else [trace]
        try:
            process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-I", "-S", "-c", _SUPERVISOR, str(Path(__file__).parent), *rules),
                *(f"trace:{each}" for each in traces),
                *("--", shutil.which("bash") or "/bin/sh", "-c", line),
                cwd=folder,
                env=variables,
                stdin=its_lifeline,
                stdout=its_output,
                stderr=its_output,
                pass_fds=traces,
                process_group=0,
            )
        except BaseException:
            os.close(output)
            os.close(lifeline)
            raise
        finally:
            os.close(its_output)
            os.close(its_lifeline)
        return cls(line, "offline" in rules, process, output, lifeline)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self._lifeline.close()
        try:
            await self._process.wait()
        finally:
            self._read()
            self._is_closed = True
            asyncio.get_running_loop().remove_reader(self._output)
            os.close(self._output)

    @property
    def has_failed(self) -> bool:
        return (self._process.returncode or 0) > 0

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
        self._lifeline.close()

    def take_output(self) -> str:
        self._read()
        data, dropped_bytes = bytes(self._kept), self._dropped_bytes
        self._kept, self._dropped_bytes = bytearray(), 0
        if dropped_bytes:
            data = data[:_HEAD_BYTES] + f"\n[{dropped_bytes:,} bytes left out]\n".encode() + data[_HEAD_BYTES:]
        text = data.decode(errors="replace")  # no guess: one stray byte would garble all of it
        return text + "\n" * bool(text and not text.endswith("\n"))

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
