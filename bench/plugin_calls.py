"""The kernel's calls to a real, sandboxed Python plugin: beside a bare pipe, and by shared memory beside inline."""

import asyncio
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path

import uvloop

from wakeful_common.limits import MIB
from wakeful_common.settings import Settings
from wakeful_kernel.plugins.runtime.folders import Folders
from wakeful_kernel.plugins.runtime.instance import Instance
from wakeful_kernel.plugins.runtime.launch import Launcher, Release
from wakeful_kernel.plugins.runtime.log import PluginLog
from wakeful_kernel.plugins.runtime.resource_monitor import ResourceMonitor
from wakeful_kernel.plugins.runtime.sandbox import Sandbox
from wakeful_kernel.plugins.runtime.snapshot import take_snapshot
from wakeful_protocol.wire import CALL_TOOL, SEND, SendRequest, ToolRequest, ToolResult
from wakeful_sdk import Media, Outgoing, Sender, ToolContext

_PLUGIN = """
import os
from wakeful_sdk import Media, Plugin
plugin = Plugin("subject")
PICTURE, TEXT, REGION = Media(os.urandom(8 * 2**20)), "word " * (8 * 2**20 // 5), plugin._host._link.region

@plugin.tool
def echo(text: str):
    return text

@plugin.tool
def large(kind: str, shared: bool):
    plugin._host._link.region = REGION if shared else None
    return PICTURE if kind == "media" else TEXT

@plugin.output_channel("sink", carries=["file"])
def send(message):
    assert len(message.media[0].data) == 8 * 2**20
"""
_ECHO = [sys.executable, "-uc", "import sys\nfor line in sys.stdin.buffer: sys.stdout.buffer.write(line)"]
_LINE = b"x" * 150 + b"\n"  # as long as a call
_CONTEXT = ToolContext(message_id="0" * 32, sender=Sender())

_Trip = Callable[[], Awaitable[object]]


async def _medians_s(trips: list[_Trip], rounds: int, each: int) -> list[float]:
    """They take turns, so that all meet the same machine."""
    times: list[list[float]] = [[] for _ in trips]
    for _ in range(rounds):
        for trip, taken in zip(trips, times, strict=True):
            for _ in range(each):
                started = time.perf_counter()
                await trip()
                taken.append(time.perf_counter() - started)
    return [statistics.median(taken) for taken in times]


async def _load(home: Path) -> Instance:
    async def serve(*_: object) -> None:
        pass

    folders = Folders(home)
    (home / "subject.py").write_text(_PLUGIN)
    release = Release("subject", take_snapshot(home / "subject.py", folders.cache("subject")), None, {})
    instance = Instance(release, PluginLog("subject"))
    await instance.load(Launcher(folders, Sandbox(Settings(home=home)), ResourceMonitor(folders.temporary)), serve)
    return instance


async def _small_calls(instance: Instance, bare: "subprocess.Popen[bytes]") -> None:
    child = await asyncio.create_subprocess_exec(*_ECHO, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    async def ours() -> None:
        result = await instance.process.call(CALL_TOOL, ToolRequest("echo", {"text": "hi"}, _CONTEXT), ToolResult)
        assert result.text == "hi"

    async def on_the_loop() -> None:
        assert child.stdin
        assert child.stdout
        child.stdin.write(_LINE)
        assert await child.stdout.readline() == _LINE

    async def blocking() -> None:
        assert bare.stdin
        assert bare.stdout
        os.write(bare.stdin.fileno(), _LINE)
        assert os.read(bare.stdout.fileno(), 4096) == _LINE

    call_s, *pipes_s = await _medians_s([ours, on_the_loop, blocking], rounds=50, each=200)
    child.kill()
    await child.wait()
    print("| Median | A call | A bare pipe | Ratio |\n|---|---|---|---|")
    for name, pipe_s in zip(("On the same event loop", "With blocking reads"), pipes_s, strict=True):
        print(f"| {name} | {call_s * 1e6:.0f} µs | {pipe_s * 1e6:.0f} µs | {call_s / pipe_s:.1f} |")


async def _large_bodies(instance: Instance) -> None:
    def fetching(kind: str, shared: bool) -> _Trip:
        async def fetch() -> None:
            request = ToolRequest("large", {"kind": kind, "shared": shared}, _CONTEXT)
            result = await instance.process.call(CALL_TOOL, request, ToolResult)
            assert len(result.text or result.media[0].data) > 8 * MIB - 5

        return fetch

    def sending(shared: bool) -> _Trip:
        async def send() -> None:
            instance.process.shares_memory = shared
            await instance.process.call_raw(SEND, SendRequest("sink", Outgoing(key="", media=[picture])))

        return send

    picture = Media(os.urandom(8 * MIB))
    ways: dict[str, Callable[[bool], _Trip]] = {
        "Media to a plugin": sending,
        "Media from a plugin": partial(fetching, "media"),
        "Text from a plugin": partial(fetching, "text"),
    }
    print("\n| Median, 8 MiB | Shared | Inline | Ratio |\n|---|---|---|---|")
    for name, trip in ways.items():
        shared_s, inline_s = await _medians_s([trip(True), trip(False)], rounds=10, each=5)
        print(f"| {name} | {shared_s * 1000:.1f} ms | {inline_s * 1000:.1f} ms | {inline_s / shared_s:.1f} |")


async def _measure(home: Path, bare: "subprocess.Popen[bytes]") -> None:
    instance = await _load(home)
    try:
        await _small_calls(instance, bare)
        await _large_bodies(instance)
    finally:
        await instance.stop()
        await instance.process.ended


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as _home,
        subprocess.Popen(_ECHO, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as _bare,
    ):
        uvloop.run(_measure(Path(_home), _bare))
