"""Tests and installs a package for a plugin, which its own sandbox would not let it do."""

import asyncio
import secrets
import sys
from pathlib import Path

from wakeful_common.errors import ForbiddenError, InvalidError
from wakeful_common.messages import Installation
from wakeful_kernel.plugins.install.management import PluginManager
from wakeful_kernel.plugins.install.supervisor import SupervisorContext
from wakeful_kernel.plugins.runtime.folders import delete_tree
from wakeful_kernel.plugins.runtime.instance import Instance
from wakeful_kernel.plugins.runtime.process import EnclosingCall
from wakeful_kernel.plugins.runtime.resource_monitor import ProcessTree, ResourceMonitor
from wakeful_protocol.manifest import read_manifest
from wakeful_protocol.spawning import environment_for, kill_group
from wakeful_protocol.wire import PackageRequest
from wakeful_sdk import Outcome, Sender

_TESTS_TIMEOUT_S = 100
_REPORT_LIMIT_BYTES = 20_000


class PackageRequests:
    """Answers a plugin's requests to test or install a package."""

    def __init__(self, shared: SupervisorContext, manager: PluginManager, monitor: ResourceMonitor) -> None:
        self._shared, self._manager, self._monitor = shared, manager, monitor

    async def test(self, _: Instance, request: PackageRequest, during: EnclosingCall | None) -> Outcome:
        _require_owner(during)
        scratch = self._shared.folders.temporary / secrets.token_hex(4)
        tree = ProcessTree(self._shared.sandbox.memory_limit_bytes([]))
        try:
            name = await self._shared.installer.install_package(
                Installation(request.package.data), scratch, asyncio.Lock()
            )
            dependencies = (await asyncio.to_thread(read_manifest, scratch / name)).dependencies
            packages = await self._shared.installer.ensure_environment(dependencies, scratch)
            self._monitor.add(scratch, tree)
            return await self._run_tests(scratch / name, packages, tree)
        finally:
            self._monitor.remove(scratch)
            await asyncio.to_thread(delete_tree, scratch)

    async def install(self, instance: Instance, request: PackageRequest, during: EnclosingCall | None) -> Outcome:
        _require_owner(during)

        def receipt_for(name: str) -> Path:
            """It goes with the folder, when the owner removes or replaces that."""
            return self._shared.folders.installed / name / f".installed-by-{instance.release.name}"

        def admit(name: str) -> None:
            """A namesake would take the other's place, with its data and secrets."""
            origin = self._manager.origin_of(name)
            stored = self._shared.configurations.of(name)
            is_known = origin or stored.values or stored.secrets or self._shared.folders.data(name).exists()
            if is_known and not (origin == "installed" and receipt_for(name).exists()):
                raise ForbiddenError(f"the name {name} belongs to another plugin; choose another")

        state = await self._manager.install(Installation(request.package.data), admit)
        await asyncio.to_thread(receipt_for(state.name).touch)
        if state.load_failed:
            return Outcome(False, f"{state.name} is installed, but does not load: {state.error}")
        offer = f"It offers nothing until it has {state.needs}" if state.needs else f"Tools: {', '.join(state.tools)}"
        return Outcome(True, " ".join(filter(None, [f"{state.name} is installed. {offer}.", state.error])))

    async def _run_tests(self, source: Path, packages: Path | None, tree: ProcessTree) -> Outcome:
        scratch, report = source.parent, bytearray()
        confined = await asyncio.to_thread(self._shared.sandbox.command, [], [], [scratch])
        process = await asyncio.create_subprocess_exec(
            *(*confined, sys.executable, "-P", "-m", "wakeful_sdk.testing.check", str(source)),
            cwd=scratch,
            env=environment_for([], scratch, scratch, scratch) | ({"PYTHONPATH": str(packages)} if packages else {}),
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
            start_new_session=True,
        )
        tree.leader, tree.kill = process.pid, lambda cause: report.extend(f"\nEnded: {cause}.".encode())
        assert process.stdout
        try:
            async with asyncio.timeout(_TESTS_TIMEOUT_S):
                while chunk := await process.stdout.read(_REPORT_LIMIT_BYTES):
                    report[:] = (report + chunk)[-_REPORT_LIMIT_BYTES:]
                return Outcome(await process.wait() == 0, report.decode(errors="replace").strip())
        except TimeoutError:
            return Outcome(False, f"{report.decode(errors='replace')}\nEnded: it took over {_TESTS_TIMEOUT_S} s.")
        finally:
            if process.returncode is None:
                kill_group(process.pid)


def _require_owner(during: EnclosingCall | None) -> None:
    if not (during and during.context):
        raise InvalidError("a package is tested or installed only within a tool or a command")
    if during.context.sender != Sender():
        raise ForbiddenError("only the owner, and not in a group, may have a package tested or installed")
