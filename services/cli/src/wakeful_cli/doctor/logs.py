"""`wakeful logs`: the containers' logs as one, in the order of time, or the file of a Wakeful without Docker."""

import os
import queue
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from itertools import chain
from pathlib import Path
from typing import BinaryIO, NamedTuple

from wakeful_cli.doctor.deployment import Deployment
from wakeful_cli.doctor.docker_engine import ProjectContainer, read_project
from wakeful_common.errors import NotFoundError, UnavailableError, WakefulError
from wakeful_common.home import has_served, saved_log_place
from wakeful_common.settings import Settings

_SERVICES = ("backups", "kernel", "memory", "provider-gw", "webui")
_BLOCK_BYTES = 64 * 1024
_POLL_S = 0.2
_ELSEWHERE = (
    "Wakeful logs to its standard error: look in the terminal that runs it, or in its service manager, such as "
    "`journalctl`. Start it as `wakeful up 2>>wakeful.log`, and this command shows that file."
)
_LOOK_EVERY_S = 2
_BACKLOG_LIMIT_LINES = 10_000


class Line(NamedTuple):
    stamp: str  # the engine's, of a fixed width, so that it sorts
    source: str
    text: str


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
    recent = _recent_lines(chosen(members), tail)
    later = _new_lines(lambda: chosen(read_project().members), began_at, recent) if follow else iter(())
    for line in chain(recent, later):
        yield f"{line.source:{width}} | {line.text}"


def _recent_lines(members: list[ProjectContainer], tail: int) -> list[Line]:
    lines: list[Line] = []
    for member in members:
        try:
            lines += _lines_in(member, [member.container.logs(tail=tail, timestamps=True)])
        except OSError as error:  # the client's errors are these
            raise UnavailableError(f"The log of {member.name} cannot be read: {error}") from None
    return sorted(lines, key=lambda line: line.stamp)


def _new_lines(find_members: Callable[[], list[ProjectContainer]], since: float, shown: list[Line]) -> Iterator[Line]:
    """Never ends. A container's stream ends when it stops, so the project is looked at again and again."""
    arrivals: queue.Queue[Line] = queue.Queue(_BACKLOG_LIMIT_LINES)
    readers: dict[str, threading.Thread] = {}
    newest = {line.source: line.stamp for line in shown}

    def read(member: ProjectContainer) -> None:
        seen = newest.get(member.name, "")
        start = max(since, datetime.fromisoformat(seen).timestamp()) if seen else since
        with suppress(Exception):  # whatever broke the stream, it is opened again
            stream = member.container.logs(stream=True, follow=True, timestamps=True, since=start)
            for line in _lines_in(member, stream):
                if line.stamp > seen:
                    newest[member.name] = line.stamp
                    arrivals.put(line)

    while True:
        for member in find_members():
            if member.name not in readers or not readers[member.name].is_alive():
                readers[member.name] = threading.Thread(target=read, args=[member], daemon=True)
                readers[member.name].start()
        deadline = time.monotonic() + _LOOK_EVERY_S
        with suppress(queue.Empty):
            while (left_s := deadline - time.monotonic()) > 0:
                yield arrivals.get(timeout=left_s)


def _lines_in(member: ProjectContainer, chunks: Iterable[bytes]) -> Iterator[Line]:
    def line_of(data: bytes) -> Line:
        stamp, _, text = data.decode(errors="replace").partition(" ")
        return Line(stamp, member.name, text)

    rest = b""
    for chunk in chunks:
        *whole, rest = (rest + chunk).split(b"\n")
        yield from map(line_of, whole)
    if rest:
        yield line_of(rest)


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
