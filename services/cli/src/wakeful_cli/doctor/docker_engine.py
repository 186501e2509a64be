"""The compose project's containers, as the Docker engine reports them."""

import os
from contextlib import suppress
from typing import NamedTuple

import docker
from docker.models.containers import Container

from wakeful_cli.doctor.findings import CHECK_LIMIT_S

_LABEL = "com.docker.compose"


class ProjectContainer:
    """One container of the project, as it was when the engine was asked."""

    def __init__(self, container: Container) -> None:
        state, labels = container.attrs["State"], container.labels
        number, health = labels.get(f"{_LABEL}.container-number", "1"), state.get("Health") or {}
        self.container = container
        self.service: str = labels.get(f"{_LABEL}.service") or container.name or container.short_id
        self.name = self.service if number == "1" else f"{self.service}-{number}"
        self.status: str = state["Status"]
        self.health: str | None = health.get("Status") if self.status == "running" else None
        self.health_output = _last_line((health.get("Log") or [{}])[-1].get("Output", ""))
        self.restarts: int = container.attrs.get("RestartCount", 0)
        self.exit_code: int = state.get("ExitCode", 0)
        self.is_out_of_memory: bool = state.get("OOMKilled", False)
        self.start_error: str = state.get("Error", "")

    @property
    def is_active(self) -> bool:
        return self.status in ("running", "restarting", "paused")

    @property
    def is_sound(self) -> bool:
        is_done = (self.service, self.status, self.exit_code) == ("init", "exited", 0)
        return is_done or (self.status == "running" and self.health != "unhealthy")


class Project(NamedTuple):
    """`obstacle` is why an engine that seems to be there could not be asked."""

    members: list[ProjectContainer]
    obstacle: str | None = None


def read_project() -> Project:
    """Blocks. Where there is no engine, the project is empty."""
    try:
        client = docker.from_env(timeout=CHECK_LIMIT_S - 1)
        label = f"{_LABEL}.project={os.environ.get('COMPOSE_PROJECT_NAME') or 'wakeful'}"
        containers = client.containers.list(all=True, filters={"label": label}, ignore_removed=True)
    except Exception as error:  # its own, those of its HTTP and SSH clients, and ValueError for a bad DOCKER_HOST
        return Project([], _obstacle_in(error))
    lasting = [each for each in containers if each.labels.get(f"{_LABEL}.oneoff") != "True"]
    return Project(sorted(map(ProjectContainer, lasting), key=lambda member: member.name))


def last_words(member: ProjectContainer) -> str:
    """Blocks."""
    with suppress(OSError):  # the client's errors are these
        return _last_line(member.container.logs(tail=3).decode(errors="replace"))
    return ""


def _obstacle_in(error: BaseException) -> str | None:
    causes = [error]
    while cause := causes[-1].__context__:
        causes.append(cause)
    if any(isinstance(each, FileNotFoundError | ConnectionRefusedError) for each in causes):
        return None
    return str(causes[-1]) or type(causes[-1]).__name__


def _last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2][-600:]
