"""One container, from its making to its removal."""

import os
import socket
from contextlib import closing, suppress
from typing import Any

import docker
import requests
from docker.models.containers import Container
from docker.types import LogConfig, Mount

from wakeful_sdk import ToolError, Workspace

_LABEL = "wakeful.throwaway"
_OUTPUT_LIMIT_BYTES = 256 * 1024  # the engine's log holds more, even at 75 bytes for each empty line
# The engine closes the container's input when our connection ends, however we die. A watchdog then ends the command.
_WRAPPER = (
    'exec 3<&0 </dev/null; ( { read -r _ <&3; kill -9 -1; } >/dev/null 2>&1 & ); /bin/sh -c "$0" 2>&1 3<&-; exit $?'
)


class ContainerRun:
    """Runs one command in a new container, and then removes the container."""

    def __init__(self, image: str, workspace: Workspace, has_network: bool, memory_mib: int) -> None:
        self._image, self._workspace, self._has_network, self._memory_mib = image, workspace, has_network, memory_mib
        self._lifeline: Any = None
        self._has_hung_up = False

    def run(self, command: str, timeout_s: int) -> str:
        try:
            with closing(docker.from_env(timeout=30)) as engine:
                engine.containers.prune({"label": _LABEL, "until": "1h"})  # left by a crash
                container = self._create(engine, command)
                try:
                    return self._outcome(container, timeout_s)
                finally:
                    container.remove(force=True, v=True)
        except docker.errors.APIError as error:
            raise ToolError(f"the Docker engine refused, with the image {self._image}: {error.explanation}") from None
        except (docker.errors.DockerException, OSError):
            raise ToolError(
                "the Docker engine cannot be reached; the owner must start it, and let Wakeful use it"
            ) from None

    def hang_up(self) -> None:
        """From any thread, at any time."""
        self._has_hung_up = True
        if self._lifeline:
            with suppress(OSError, AttributeError):
                getattr(self._lifeline, "_sock", self._lifeline).shutdown(socket.SHUT_RDWR)

    def _create(self, engine: docker.DockerClient, command: str) -> Container:
        try:
            engine.images.get(self._image)
        except docker.errors.ImageNotFound:
            engine.images.pull(self._image)
        return engine.containers.create(
            self._image,
            [command],
            entrypoint=["/bin/sh", "-c", _WRAPPER],
            stdin_open=True,
            user=f"{os.getuid()}:{os.getgid()}",
            working_dir="/workspace",
            environment={"HOME": "/tmp"},
            mounts=[
                Mount("/workspace", str(self._workspace.root), type="bind"),
                Mount("/shared", str(self._workspace.shared), type="bind", read_only=True),  # or links could be planted
            ],
            network_mode="bridge" if self._has_network else "none",
            cap_drop=["ALL"],
            security_opt=["no-new-privileges"],
            mem_limit=f"{self._memory_mib}m",
            pids_limit=256,
            log_config=LogConfig(type="json-file", config={"max-size": "20m", "max-file": "2"}),
            labels=[_LABEL],
        )

    def _outcome(self, container: Container, timeout_s: int) -> str:
        self._lifeline = container.attach_socket(params={"stdin": 1, "stream": 1})
        if not self._has_hung_up:  # as it may have while the image was pulled
            container.start()
        if self._has_hung_up:  # perhaps during the start, too early for the watchdog
            return "[Stopped.]"
        try:
            ending = f"[Exit code {container.wait(timeout=timeout_s)['StatusCode']}.]"
        except (requests.ConnectionError, requests.Timeout):
            ending = f"[Ended after {timeout_s} s.]"
        output = container.logs()
        cut = "[Its start is left out.]\n" * (len(output) > _OUTPUT_LIMIT_BYTES)
        text = output[-_OUTPUT_LIMIT_BYTES:].decode(errors="replace").removesuffix("\n")
        return f"{cut}{text}\n{ending}".removeprefix("\n")
