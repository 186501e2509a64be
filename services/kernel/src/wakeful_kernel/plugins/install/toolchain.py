"""Tests and installs a package for a plugin, which its own sandbox would not let it do."""

import asyncio
import secrets
import sys
from pathlib import Path

from wakeful_common.errors import ForbiddenError, InvalidError
from wakeful_common.messages import Installation
from wakeful_kernel.plugins.install.consent import UNSANDBOXED
from wakeful_kernel.plugins.install.management import PluginManager
from wakeful_kernel.plugins.install.supervisor import SupervisorContext
from wakeful_kernel.plugins.runtime.confine import landlock_abi
from wakeful_kernel.plugins.runtime.folders import delete_tree
from wakeful_kernel.plugins.runtime.instance import Instance
from wakeful_kernel.plugins.runtime.process import EnclosingCall
from wakeful_kernel.plugins.runtime.resource_monitor import ProcessTree, ResourceMonitor
from wakeful_protocol.conversations import CONVERSATIONS
from wakeful_protocol.manifest import Manifest, read_manifest
from wakeful_protocol.spawning import environment_for, kill_group
from wakeful_protocol.wire import PackageRequest
from wakeful_sdk import Outcome, Sender

_TESTS_TIMEOUT_S = 100
_REPORT_LIMIT_BYTES = 20_000


class PackageRequests:
    """Answers a plugin's requests to test or install a package."""

    def __init__(self, shared: SupervisorContext, manager: PluginManager, monitor: ResourceMonitor) -> None:
        self._shared, self._manager, self._monitor = shared, manager, monitor

    async def test(self, instance: Instance, request: PackageRequest, during: EnclosingCall | None) -> Outcome:
        _require_owner(during)
        scratch = self._shared.folders.temporary / secrets.token_hex(4)
        tree = ProcessTree(self._shared.sandbox.memory_limit_bytes([]))
        try:
            name = await self._shared.installer.install_package(
                Installation(request.package.data), scratch, asyncio.Lock()
            )
            if not landlock_abi() and not self._may_run_unsandboxed(name, instance):
                raise ForbiddenError(
                    "this system has no sandbox, so a plugin's tests run only once the owner has agreed to run it "
                    f"without one. Install {name} first. The owner can then agree on the Plugins page, "
                    f"or with `wakeful plugin grant {name}`"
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

        def admit(name: str, manifest: Manifest) -> None:
            """A namesake would take the other's place, with its data and secrets."""
            origin = self._manager.origin_of(name)
            stored = self._shared.configurations.of(name)
            is_known = origin or stored.values or stored.secrets or self._shared.folders.data(name).exists()
            if is_known and not self._is_installed_by(name, instance):
                raise ForbiddenError(f"the name {name} belongs to another plugin; choose another")
            if CONVERSATIONS not in manifest.capabilities:  # the owner has approved this code as one that sees none
                self._shared.configurations.narrow(name, [each for each in stored.granted if each != CONVERSATIONS])

        state = await self._manager.install(Installation(request.package.data), admit)
        await asyncio.to_thread(self._receipt_for(state.name, instance).touch)
        if state.load_failed:
            return Outcome(False, f"{state.name} is installed, but does not load: {state.error}")
        offer = f"It offers nothing until it has {state.needs}" if state.needs else f"Tools: {', '.join(state.tools)}"
        return Outcome(True, " ".join(filter(None, [f"{state.name} is installed. {offer}.", state.error])))

    def _receipt_for(self, name: str, installer: Instance) -> Path:
        """It goes with the folder, when the owner removes or replaces that."""
        return self._shared.folders.installed / name / f".installed-by-{installer.release.name}"

    def _is_installed_by(self, name: str, installer: Instance) -> bool:
        return self._manager.origin_of(name) == "installed" and self._receipt_for(name, installer).exists()

    def _may_run_unsandboxed(self, name: str, installer: Instance) -> bool:
        return self._is_installed_by(name, installer) and UNSANDBOXED in self._shared.configurations.of(name).granted

    async def _run_tests(self, source: Path, packages: Path | None, tree: ProcessTree) -> Outcome:
        scratch, report = source.parent, bytearray()
        confined = await asyncio.to_thread(self._shared.sandbox.command, [], [], [scratch])
        process = await asyncio.create_subprocess_exec(
            *(*confined, sys.executable, "-P", "-m", "wakeful_sdk.testing.check", str(source)),
            cwd=scratch,
            env=environment_for([], *[scratch] * 4) | ({"PYTHONPATH": str(packages)} if packages else {}),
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
