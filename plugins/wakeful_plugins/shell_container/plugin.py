"""The tool. It is apart from `shell`, whose commands would otherwise reach the engine too."""

import asyncio
import os
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from wakeful_sdk import NotConfiguredError, Plugin

plugin = Plugin("shell-container")


class Settings(Struct):
    image: Annotated[str, Meta(min_length=1, description="Such as python:3.13-slim. It needs /bin/sh")]
    network: Annotated[bool, Meta(description="Whether commands may use the network")] = False
    memory_mib: Annotated[int, Meta(ge=16, description="The most that a container may use")] = 1024


settings = plugin.settings(Settings)
if not (os.environ.get("DOCKER_HOST") or Path("/var/run/docker.sock").exists()):
    raise NotConfiguredError("a Docker engine on this machine, which Wakeful does not have under compose")


@plugin.tool(sensitive=True, timeout_s=900)
async def shell_run_in_container(
    command: Annotated[str, Meta(min_length=1, max_length=30_000, description="For sh, in /workspace")],
    timeout_s: Annotated[int, Meta(ge=1, le=600)] = 120,
) -> str:
    """Run a shell command in an isolated, throwaway Docker container. Only its changes to the workspace last."""
    from .container import ContainerRun  # the client is too slow to import on Wakeful's start-up path

    container = ContainerRun(settings.image, plugin.workspace.root, settings.network, settings.memory_mib)
    try:
        return await asyncio.to_thread(container.run, command, timeout_s)
    finally:
        container.hang_up()
