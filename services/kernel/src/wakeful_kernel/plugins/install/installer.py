"""Downloads and installs. Subprocesses do them, since the kernel holds no HTTP client."""

import asyncio
import hashlib
import os
import sys
import sysconfig
import tempfile
from collections.abc import Callable
from pathlib import Path

from wakeful_common.disk import sync_tree
from wakeful_common.errors import InvalidError
from wakeful_common.messages import Installation
from wakeful_kernel.extensions.registry import PluginError
from wakeful_kernel.plugins.install.drafts import drop_draft, new_draft, swap
from wakeful_kernel.plugins.runtime.sandbox import Sandbox
from wakeful_protocol.manifest import Manifest, read_manifest
from wakeful_protocol.spawning import kill_group

DEPENDENCIES_TIMEOUT_S = 600
PACKAGE_TIMEOUT_S = 120


def environment_name(dependencies: list[str]) -> str:
    """A new Python gets a new environment."""
    identity = "\n".join([sys.implementation.cache_tag, sysconfig.get_platform(), *dependencies])
    return f"environment-{hashlib.sha256(identity.encode()).hexdigest()[:16]}"


class Installer:
    """Unpacks plugins' packages, and installs their dependencies with pip."""

    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox

    async def ensure_environment(self, dependencies: list[str], cache: Path) -> Path | None:
        """Wheels only, so that nothing of theirs runs outside the sandbox."""
        if not dependencies:
            return None
        folder = cache / environment_name(dependencies)
        if not await asyncio.to_thread(folder.exists):
            try:
                draft = await asyncio.to_thread(_draft_with_requirements, cache, dependencies)
                options = ["--quiet", "--no-input", "--disable-pip-version-check", "--only-binary=:all:"]
                places = ["--target", str(draft / "packages"), "--requirement", str(draft / "requirements.txt")]
                await self._run(["pip", "install", *options, *places], b"", DEPENDENCIES_TIMEOUT_S)
                await asyncio.to_thread((draft / "packages").rename, folder)
            except (InvalidError, OSError) as error:
                raise PluginError(f"its dependencies could not be installed: {error}") from None
        return folder

    async def install_package(
        self,
        installation: Installation,
        installed: Path,
        folders_lock: asyncio.Lock,
        admit: Callable[[str, Manifest], None] | None = None,
    ) -> str:
        """Returns the plugin's name, which `admit` may refuse. After an error, an earlier version is as it was."""
        options = ["--url"] * bool(installation.url) + [f"--sha256={installation.sha256}"] * bool(installation.sha256)
        given = installation.url.encode() if installation.url else installation.package
        draft = new_draft(installed)
        try:
            await asyncio.to_thread(draft.mkdir, parents=True)
            command = ["wakeful_protocol.package.fetching", str(draft / "new"), *options]
            name = (await self._run(command, given, PACKAGE_TIMEOUT_S)).strip()
            await asyncio.to_thread(sync_tree, draft / "new")
            manifest = await asyncio.to_thread(read_manifest, draft / "new")
            async with folders_lock:  # or a scan between the two would take it for removed
                if admit:
                    admit(name, manifest)
                swap(draft / "new", installed / name)
        except (InvalidError, OSError, ValueError) as error:
            raise InvalidError(f"Nothing was installed: {error}") from None
        finally:
            await asyncio.to_thread(drop_draft, draft)
        return name

    async def _run(self, module_and_arguments: list[str], stdin: bytes, timeout_s: float) -> str:
        environment = {name: value for name, value in os.environ.items() if not self._sandbox.is_key(name)}
        pipe = asyncio.subprocess.PIPE
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", *module_and_arguments),
            env=environment | {"PYTHONUTF8": "1"},
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            start_new_session=True,
        )
        try:
            async with asyncio.timeout(timeout_s):
                output, errors = await process.communicate(stdin)
        except TimeoutError:
            raise InvalidError(f"it took over {timeout_s:g} s") from None
        finally:
            if process.returncode is None:
                kill_group(process.pid)
        if process.returncode:
            lines = errors.decode(errors="replace").strip().splitlines() or [f"exit code {process.returncode}"]
            causes = [line.removeprefix("ERROR: ") for line in lines if line.startswith("ERROR: ")]
            raise InvalidError((causes or lines)[-1][:1000])
        return output.decode()


def _draft_with_requirements(cache: Path, dependencies: list[str]) -> Path:
    draft = Path(tempfile.mkdtemp(dir=cache, prefix="draft-"))
    (draft / "packages").mkdir()
    (draft / "requirements.txt").write_text("\n".join(dependencies))
    return draft
