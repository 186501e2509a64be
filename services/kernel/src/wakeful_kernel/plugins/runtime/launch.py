"""Starts a plugin's process: sandboxed, in a group of its own, counted, and tied to the kernel's life."""

import asyncio
import fcntl
import os
import secrets
import signal
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, NamedTuple

from wakeful_kernel.extensions.registry import PluginError
from wakeful_kernel.plugins.runtime.folders import Folders, delete_tree
from wakeful_kernel.plugins.runtime.process import PluginProcess
from wakeful_kernel.plugins.runtime.resource_monitor import ProcessTree, ResourceMonitor
from wakeful_kernel.plugins.runtime.sandbox import Sandbox
from wakeful_kernel.plugins.runtime.snapshot import Snapshot
from wakeful_protocol.region import Region, plan
from wakeful_protocol.spawning import command_for, environment_for


class Release(NamedTuple):
    """All that makes one version of a plugin what it is."""

    name: str
    code: Snapshot
    environment: Path | None  # holds its dependencies
    settings: dict[str, Any]


class Launched(NamedTuple):
    process: PluginProcess
    region: Region
    region_fd: int  # as the plugin has it


class Launcher:
    """Starts plugins' processes, and frees what each one held when it ends."""

    def __init__(self, folders: Folders, sandbox: Sandbox, monitor: ResourceMonitor) -> None:
        self._folders, self._sandbox, self._monitor = folders, sandbox, monitor

    async def launch(self, release: Release, connect: Callable[[Region], PluginProcess]) -> Launched:
        data, temporary = self._folders.data(release.name), self._folders.temporary / secrets.token_hex(4)
        tree = ProcessTree(self._sandbox.memory_limit_bytes(release.code.manifest.capabilities))
        try:
            with ExitStack() as until_it_ends, ExitStack() as until_it_runs:
                until_it_ends.callback(_delete_soon, temporary)
                command = await asyncio.to_thread(self._prepare, release, data, temporary)
                self._monitor.add(temporary, tree)
                until_it_ends.callback(self._monitor.remove, temporary)
                region, region_fd = Region.create(plan())
                until_it_runs.callback(os.close, region_fd)
                until_it_ends.callback(region.close)
                lifeline, kernel_end = os.pipe()
                until_it_runs.callback(os.close, lifeline)
                until_it_ends.callback(os.close, kernel_end)
                transport, process = await asyncio.get_running_loop().subprocess_exec(
                    lambda: connect(region),
                    *command,
                    cwd=data,
                    env=self._environment(release, data, temporary),
                    pass_fds=[lifeline, region_fd],
                    start_new_session=True,
                )
                tree.leader, tree.kill = transport.get_pid(), process.kill
                tree.has_calls, process.on_call = process.has_calls, self._monitor.wake
                _kill_group_on_hang_up(lifeline, tree.leader)
                leftovers = until_it_ends.pop_all()
        except OSError as error:
            raise PluginError(f"its process could not start: {error}") from None
        process.ended.add_done_callback(lambda _: leftovers.close())
        return Launched(process, region, region_fd)

    def _prepare(self, release: Release, data: Path, temporary: Path) -> list[str]:
        manifest = release.code.manifest
        for folder in (data, temporary, *self._sandbox.workspaces_of(manifest.capabilities)):
            folder.mkdir(parents=True, exist_ok=True)
        code = self._folders.cache(release.name) / release.code.digest
        linked = [path for path in map(Path, release.code.linked) if not path.is_symlink()]
        readable = [code, *linked, *filter(None, [release.environment])]
        confined = self._sandbox.command(manifest.capabilities, readable, [data, temporary])
        return [*confined, *command_for(code / manifest.entry)]

    def _environment(self, release: Release, data: Path, temporary: Path) -> dict[str, str]:
        capabilities, sandbox = release.code.manifest.capabilities, self._sandbox
        variables = environment_for(capabilities, data, temporary, sandbox.workspace, sandbox.workspaces)
        if own := release.environment:  # first, so that its versions win over Wakeful's
            for name, folder in (("PYTHONPATH", own), ("PATH", own / "bin")):
                variables[name] = os.pathsep.join(filter(None, [str(folder), variables.get(name)]))
        return variables


def _delete_soon(folder: Path) -> None:
    with suppress(RuntimeError):  # the loop is closing; the next start clears it
        asyncio.get_running_loop().run_in_executor(None, delete_tree, folder)


def _kill_group_on_hang_up(lifeline: int, group: int) -> None:
    """Have Linux kill the group when the pipe's other end closes, which it does however the kernel dies.

    That needs no help from the plugin, which may be stuck in C. Elsewhere the SDK does it, when stdin ends.
    """
    if sys.platform == "linux":
        with suppress(ProcessLookupError):
            fcntl.fcntl(lifeline, fcntl.F_SETOWN, -group)
            fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
            fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
