"""Knows which call started which child process, so that stopping one call ends its children and no others."""

import os
import signal
import subprocess
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any

Children = list[subprocess.Popen[Any]]

children_of_call: ContextVar[Children] = ContextVar("children_of_call")


def track_children() -> None:
    """Note every Popen, which asyncio's subprocesses are too. The audit hook comes too early to know the pid."""
    start = subprocess.Popen.__init__

    def start_and_note(process: subprocess.Popen[Any], *args: Any, **kwargs: Any) -> None:
        start(process, *args, **kwargs)
        children = children_of_call.get([])
        for ended in [each for each in children if each.returncode is not None]:  # a task may start them for years
            with suppress(ValueError):
                children.remove(ended)
        children.append(process)

    subprocess.Popen.__init__ = start_and_note  # type: ignore[method-assign, assignment]


def trees_of(children: Children) -> list[int]:
    """Process ids, each parent before its children."""
    pids = [child.pid for child in children if child.returncode is None]
    offspring = _offspring_by_parent() if pids else {}
    for pid in pids:  # grows as it is walked
        pids.extend(offspring.pop(pid, ()))
    return pids


def kill_trees(children: Children, seen_before: Sequence[int] = ()) -> None:
    for pid in dict.fromkeys([*trees_of(children), *seen_before]):  # a parent dies first, so it cannot go on
        with suppress(ProcessLookupError, PermissionError):
            os.kill(pid, signal.SIGKILL)


def _offspring_by_parent() -> dict[int, list[int]]:
    offspring: dict[int, list[int]] = defaultdict(list)
    if Path("/proc/self/stat").exists():
        for stat in Path("/proc").glob("[0-9]*/stat"):
            with suppress(OSError, IndexError):  # it ended meanwhile
                offspring[int(stat.read_bytes().rpartition(b")")[2].split()[1])].append(int(stat.parent.name))
    else:
        for line in subprocess.check_output(["ps", "-A", "-o", "pid=,ppid="]).splitlines():
            pid, parent = map(int, line.split())
            offspring[parent].append(pid)
    return offspring
