"""Answers for a command that is about to change a file.

It changes file modes itself, and only in the command's own folders, since Landlock would let it change any. For a
traced command it also reports each path. A report is no guard, so it does not matter that the path could be swapped.
"""

import errno
import fcntl
import os
import stat
import struct
from contextlib import suppress

from .confinement import CHANGING, numbers_of

_RECEIVE, _SEND, _CARRY_ON = 0xC0502100, 0xC0182101, 1
_REQUEST, _RESPONSE = struct.Struct("=QI4xi12x6Q"), struct.Struct("=QqiI")
_CURRENT_FOLDER, _PATH_LIMIT_BYTES = -100 & 0xFFFFFFFF, 4096


def serve(listener: int, writable: list[str], reports: int | None) -> None:
    calls = {number: name for name in CHANGING for number in numbers_of(name)}
    folders = tuple(os.path.realpath(folder) + "/" for folder in writable)
    while True:
        try:
            fcntl.ioctl(listener, _RECEIVE, request := bytearray(_REQUEST.size))
        except (FileNotFoundError, InterruptedError):  # the caller has gone, or was interrupted
            continue
        identity, pid, number, *arguments = _REQUEST.unpack(request)
        error, flags = 0, _CARRY_ON * (number in calls)
        try:
            if flags:
                with suppress(OSError, OverflowError):  # the call itself will say what is wrong
                    _report(reports, _changed_by(calls[number], pid, arguments))
            else:
                path, mode = _wanted(pid, number, arguments)
                _report(reports, [os.path.realpath(path)])
                _change(path, mode, folders)
        except OSError as failure:
            error = failure.errno or errno.EPERM
        except OverflowError:
            error = errno.EFAULT
        with suppress(OSError):
            fcntl.ioctl(listener, _SEND, _RESPONSE.pack(identity, 0, -error, flags))


def _report(reports: int | None, paths: list[str]) -> None:
    if reports is not None:
        os.write(reports, b"".join(os.fsencode(path) + b"\0" for path in paths))


def _changed_by(call: str, pid: int, arguments: list[int]) -> list[str]:
    places = ((_CURRENT_FOLDER if at is None else arguments[at], arguments[path_at]) for at, path_at in CHANGING[call])
    paths = [_path_at(pid, *each).rstrip("/") for each in places]
    if call.startswith("open"):  # the others change a link itself
        return list(map(os.path.realpath, paths))
    if call.startswith("mkdir") and os.path.lexists(paths[0]):
        return []
    return [f"{os.path.realpath(folder)}/{name}" for folder, name in map(os.path.split, paths)]


def _wanted(pid: int, number: int, arguments: list[int]) -> tuple[str, int]:
    """The file, by a path that holds in this process, and its new mode."""
    if number in numbers_of("fchmod"):
        return f"/proc/{pid}/fd/{arguments[0] & 0xFFFFFFFF}", arguments[1]
    folder, address, mode, *_ = [_CURRENT_FOLDER, *arguments] if number in numbers_of("chmod") else arguments
    return _path_at(pid, folder, address), mode


def _path_at(pid: int, folder: int, address: int) -> str:
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:  # noqa: PTH123
        path = os.fsdecode(os.pread(memory.fileno(), _PATH_LIMIT_BYTES, address).partition(b"\0")[0])
    if path.startswith("/proc/self/"):  # as the C library names a descriptor
        return path.replace("self", str(pid), 1)
    start = "cwd" if (folder := folder & 0xFFFFFFFF) == _CURRENT_FOLDER else f"fd/{folder}"
    return path and os.path.join(f"/proc/{pid}/{start}", path)  # noqa: PTH118


def _change(path: str, mode: int, folders: tuple[str, ...]) -> None:
    target = os.open(path, os.O_PATH)  # so that the file that is checked is the one that is changed
    try:
        if not (os.readlink(held := f"/proc/self/fd/{target}") + "/").startswith(folders):  # noqa: PTH115
            raise PermissionError
        allowed = 0o7777 if stat.S_ISDIR(os.fstat(target).st_mode) else 0o1777  # no setuid programs
        os.chmod(held, mode & allowed)  # noqa: PTH101
    finally:
        os.close(target)
