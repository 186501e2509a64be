"""Reads the logs of the project's containers as one, in the order of time."""

import queue
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

from wakeful_cli.doctor.docker_engine import ProjectContainer
from wakeful_common.errors import UnavailableError

_LOOK_EVERY_S = 2
_BACKLOG_LIMIT_LINES = 10_000


class Line(NamedTuple):
    stamp: str  # the engine's, of a fixed width, so that it sorts
    source: str
    text: str


def recent_lines(members: list[ProjectContainer], tail: int) -> list[Line]:
    lines: list[Line] = []
    for member in members:
        try:
            lines += _lines_in(member, [member.container.logs(tail=tail, timestamps=True)])
        except OSError as error:  # the client's errors are these
            raise UnavailableError(f"The log of {member.name} cannot be read: {error}") from None
    return sorted(lines, key=lambda line: line.stamp)


def new_lines(find_members: Callable[[], list[ProjectContainer]], since: float, shown: list[Line]) -> Iterator[Line]:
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
