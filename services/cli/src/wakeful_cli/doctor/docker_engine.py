"""The compose project's containers, as the Docker engine reports them."""

import os
from contextlib import suppress
from typing import NamedTuple

import docker
from docker.models.containers import Container

from wakeful_cli.doctor.timeouts import CHECK_LIMIT_S

_LABEL = "com.docker.compose"


class ProjectContainer(NamedTuple):
    """One container of the project."""

    name: str  # its service's, and from the second replica on, its number
    service: str
    status: str
    health: str | None
    health_output: str
    restarts: int
    exit_code: int
    is_out_of_memory: bool
    start_error: str
    container: Container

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


def _project_name() -> str:
    return os.environ.get("COMPOSE_PROJECT_NAME") or "wakeful"


def read_project() -> Project:
    """Blocks. Where there is no engine, the project is empty."""
    try:
        client = docker.from_env(timeout=CHECK_LIMIT_S - 1)
        label = f"{_LABEL}.project={_project_name()}"
        containers = client.containers.list(all=True, filters={"label": label}, ignore_removed=True)
    except Exception as error:  # its own, those of its HTTP and SSH clients, and ValueError for a bad DOCKER_HOST
        return Project([], _obstacle_in(error))
    lasting = [each for each in containers if each.labels.get(f"{_LABEL}.oneoff") != "True"]
    return Project(sorted(map(_member_of, lasting), key=lambda member: member.name))


def last_words(member: ProjectContainer) -> str:
    """Blocks."""
    with suppress(OSError):  # the client's errors are these
        return member.container.logs(tail=3).decode(errors="replace").strip().rpartition("\n")[2][-300:]
    return ""


def _obstacle_in(error: BaseException) -> str | None:
    causes = [error]
    while cause := causes[-1].__context__:
        causes.append(cause)
    if any(isinstance(each, FileNotFoundError | ConnectionRefusedError) for each in causes):
        return None
    return str(causes[-1]) or type(causes[-1]).__name__


def _member_of(container: Container) -> ProjectContainer:
    state, labels = container.attrs["State"], container.labels
    service = labels.get(f"{_LABEL}.service") or container.name or container.short_id
    number, health = labels.get(f"{_LABEL}.container-number", "1"), state.get("Health") or {}
    return ProjectContainer(
        name=service if number == "1" else f"{service}-{number}",
        service=service,
        status=state["Status"],
        health=health.get("Status") if state["Status"] == "running" else None,
        health_output=(health.get("Log") or [{}])[-1].get("Output", "").strip().rpartition("\n")[2][-300:],
        restarts=container.attrs.get("RestartCount", 0),
        exit_code=state.get("ExitCode", 0),
        is_out_of_memory=state.get("OOMKilled", False),
        start_error=state.get("Error", ""),
        container=container,
    )
