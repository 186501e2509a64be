"""`wakeful logs`: the containers' logs, or the file that a Wakeful without Docker writes to."""

import os
import time
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import BinaryIO

from wakeful_cli.doctor.container_logs import new_lines, recent_lines
from wakeful_cli.doctor.deployment import Deployment
from wakeful_cli.doctor.docker_engine import ProjectContainer, read_project
from wakeful_common.errors import NotFoundError, WakefulError
from wakeful_common.home import has_served, saved_log_place
from wakeful_common.settings import Settings

_SERVICES = ("kernel", "memory", "provider-gw", "webui")
_BLOCK_BYTES = 64 * 1024
_POLL_S = 0.2
_ELSEWHERE = (
    "Wakeful logs to its standard error: look in the terminal that runs it, or in its service manager, such as "
    "`journalctl`. Start it as `wakeful up 2>>wakeful.log`, and this command shows that file."
)


def log_lines(
    settings: Settings, deployment: Deployment, service: str | None, tail: int, follow: bool
) -> Iterator[str]:
    is_in_docker = deployment.is_compose or (deployment.members and not has_served(settings.home))
    known = sorted({each.service for each in deployment.members}) if is_in_docker else _SERVICES
    if service and service not in known:
        raise NotFoundError(
            f"There is no service {service[:70]!r}, only {', '.join(known)}. For a plugin, run `wakeful plugin logs`."
        )
    if is_in_docker:
        yield from _of_containers(deployment.members, service, tail, follow)
    elif (path := saved_log_place(settings.home)) and path.is_file():
        if settings.nats_url and service not in (None, "webui"):
            yield f"{service} logs to the standard error of its own `wakeful serve {service}`."
        else:
            yield from lines_of_file(path, tail, follow)
    else:
        yield from (_ELSEWHERE, *(f"{each.detail} {each.fix}" for each in deployment.remarks))


def _of_containers(members: list[ProjectContainer], service: str | None, tail: int, follow: bool) -> Iterator[str]:
    def chosen(among: list[ProjectContainer]) -> list[ProjectContainer]:
        return [each for each in among if service in (None, each.service)]

    began_at, width = time.time(), max(len(each.name) for each in chosen(members))
    recent = recent_lines(chosen(members), tail)
    later = new_lines(lambda: chosen(read_project().members), began_at, recent) if follow else iter(())
    for line in chain(recent, later):
        yield f"{line.source:{width}} | {line.text}"


def lines_of_file(path: Path, tail: int, follow: bool) -> Iterator[str]:
    try:
        with path.open("rb") as file:
            *lines, rest = _end_of(file, tail).split(b"\n")
            lines = lines[-tail:] if tail else []
            while True:
                yield from (line.decode(errors="replace") for line in lines)
                if not follow:
                    return
                if os.fstat(file.fileno()).st_size < file.tell():  # it was truncated
                    file.seek(0)
                if not (more := file.read(_BLOCK_BYTES)):
                    time.sleep(_POLL_S)
                *lines, rest = (rest + more).split(b"\n")
    except OSError as error:
        raise WakefulError(f"The log {path} cannot be read: {error.strerror}.") from None


def _end_of(file: BinaryIO, line_count: int) -> bytes:
    """With at least that many whole lines, if there are so many."""
    size, wanted = file.seek(0, os.SEEK_END), _BLOCK_BYTES
    while True:
        file.seek(max(0, size - wanted))
        if (data := file.read()).count(b"\n") > line_count or wanted >= size:
            return data
        wanted *= 4
