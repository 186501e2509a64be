"""The parent of one command. It ends all that the command started, when that ends or its own input does.

Only the plugin holds that input open, so a command ends however the plugin dies. A confined command cannot signal its
supervisor. This runs before every command, so it imports next to nothing.
"""

import ctypes
import os
import signal
import socket
import sys
import threading
import time
from contextlib import suppress
from typing import NoReturn

from . import confinement, file_changes

_ADOPT_ORPHANS = 36


def main(arguments: list[str]) -> NoReturn:
    """The arguments are `RULES... -- PROGRAM ARGUMENTS...`. With any rule, the command is confined."""
    rules, command = arguments[: arguments.index("--")], arguments[arguments.index("--") + 1 :]
    own, shared, readable, trace = (
        [rule.removeprefix(kind) for rule in rules if rule.startswith(kind)]
        for kind in ("own:", "shared:", "read:", "trace:")
    )
    if (reports := int(trace[0]) if trace else None) is not None:
        os.set_inheritable(reports, False)
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_ADOPT_ORPHANS, ctypes.c_ulong(1))
    ours, theirs = socket.socketpair()
    if not (child := os.fork()):
        try:
            if rules:
                listener = confinement.confine(own, shared, readable, "offline" in rules, bool(trace))
                socket.send_fds(theirs, [b"."], [listener])
            _become(command)
        except OSError as error:
            print(f"The command could not be started: {error.strerror}", file=sys.stderr)
        finally:
            os._exit(126)
    theirs.close()
    for listener in socket.recv_fds(ours, 1, 1)[1]:
        threading.Thread(target=file_changes.serve, args=(listener, own + shared, reports), daemon=True).start()
    threading.Thread(target=_kill_on_hang_up, args=(child,), daemon=True).start()
    while (ended := os.wait())[0] != child:
        pass
    _kill(-child)
    _end_orphans()
    if (code := os.waitstatus_to_exitcode(ended[1])) < 0:
        with suppress(OSError):
            signal.signal(-code, signal.SIG_DFL)
        signal.raise_signal(-code)
    os._exit(code)


def _become(command: list[str]) -> NoReturn:
    os.setpgid(0, 0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores them, and that would be inherited
        signal.signal(number, signal.SIG_DFL)
    os.execv(command[0], command)


def _kill_on_hang_up(child: int) -> None:
    os.read(0, 1)
    _kill(child)


def _end_orphans() -> None:
    """Those that have left the command's process group, as a daemon does."""
    with suppress(ChildProcessError):
        while True:
            if not os.waitpid(-1, os.WNOHANG)[0]:
                for pid in filter(str.isdigit, os.listdir("/proc")):  # noqa: PTH208
                    with suppress(OSError, IndexError), open(f"/proc/{pid}/stat", "rb") as stat:  # noqa: PTH123
                        if int(stat.read().rpartition(b")")[2].split()[1]) == os.getpid():
                            _kill(int(pid))
                time.sleep(0.002)


def _kill(pid: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.kill(pid, signal.SIGKILL)
