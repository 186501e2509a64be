"""The tool. It is apart from `shell`, whose commands would otherwise reach the engine too."""

import asyncio
import os
import re
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from wakeful_sdk import NotConfiguredError, Plugin, Untrusted

plugin = Plugin("shell-container")


class Settings(Struct):
    image: Annotated[str, Meta(min_length=1, description="Such as python:3.13-slim. It needs /bin/sh")]
    memory_mib: Annotated[int, Meta(ge=16, description="The most that a container may use")] = 1024


settings = plugin.settings(Settings)
if not (os.environ.get("DOCKER_HOST") or Path("/var/run/docker.sock").exists()):
    raise NotConfiguredError("a Docker engine on this machine, which Wakeful does not have under compose")


@plugin.tool(
    title="Run a command in a container",
    effect="undoable",
    effect_when={"network=true": "destroys"},
    timeout_s=900,
)
async def shell_run_in_container(
    command: Annotated[
        str, Meta(min_length=1, max_length=30_000, description="For sh, in /workspace. /shared is read-only")
    ],
    timeout_s: Annotated[int, Meta(ge=1, le=600)] = 120,
    network: Annotated[bool, Meta(description="Needed to download. It asks the user")] = False,
) -> str:
    """Run a shell command in an isolated, throwaway Docker container. Only its changes to the workspace last."""
    from .container import ContainerRun  # the client is too slow to import on Wakeful's start-up path

    container = ContainerRun(settings.image, plugin.workspace, network, settings.memory_mib)
    try:
        text = await asyncio.to_thread(container.run, command, timeout_s)
    finally:
        container.hang_up()
    if network:
        return Untrusted(text)
    hint = "\n[It ran offline. Only if it needs the network, set network=true.]"
    return text + hint * bool(re.search(r"\[Exit code [1-9]\d*\.]\Z", text))
