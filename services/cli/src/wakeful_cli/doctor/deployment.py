"""Finds out what is running: a Wakeful on this data folder, a compose project, both or neither."""

import asyncio
from typing import NamedTuple

from wakeful_cli.client import Client, with_client
from wakeful_cli.doctor.checks.services import Answer, ask_services
from wakeful_cli.doctor.docker_engine import Project, ProjectContainer, read_project
from wakeful_cli.doctor.findings import CHECK_LIMIT_S, Finding, warning
from wakeful_common.home import has_served
from wakeful_common.settings import Settings
from wakeful_common.tasks import in_daemon_thread


class Deployment(NamedTuple):
    answer: Answer
    members: list[ProjectContainer]  # none if they are only what an earlier `docker compose up` left behind
    is_compose: bool  # and so the data folder here is not Wakeful's
    remarks: list[Finding]


def look_around(settings: Settings) -> Deployment:
    return with_client(settings, lambda client: find_deployment(settings, client))


async def find_deployment(settings: Settings, client: Client) -> Deployment:
    answer, project = await asyncio.gather(ask_services(settings, client), _project())
    members, is_used_here = project.members, has_served(settings.home) or bool(settings.url)
    if is_used_here and not any(each.is_active for each in members):
        members = []
    is_compose = bool(members) and not (is_used_here and answer.services)
    remarks = []
    if project.obstacle and not answer.services:
        fix = "If Wakeful runs in Docker, check DOCKER_HOST, and that this user may use the engine."
        remarks.append(warning("docker", f"The engine cannot be asked: {project.obstacle}.", fix))
    return Deployment(answer, members, is_compose, remarks)


async def _project() -> Project:
    try:
        async with asyncio.timeout(CHECK_LIMIT_S):
            return await in_daemon_thread(read_project)
    except TimeoutError:
        return Project([], f"it did not answer in {CHECK_LIMIT_S} s")
