"""Changes file modes for an offline command, and only in its own folders. Landlock would let it change any."""

import errno
import fcntl
import os
import stat
import struct
from contextlib import suppress

from .offline import numbers_of

_RECEIVE, _SEND = 0xC0502100, 0xC0182101
_REQUEST, _RESPONSE = struct.Struct("=QI4xi12x6Q"), struct.Struct("=Qqi4x")
_CURRENT_FOLDER, _PATH_LIMIT_BYTES = -100 & 0xFFFFFFFF, 4096


def serve(listener: int, writable: list[str]) -> None:
    folders = tuple(os.path.realpath(folder) + "/" for folder in writable)
    while True:
        try:
            fcntl.ioctl(listener, _RECEIVE, request := bytearray(_REQUEST.size))
        except (FileNotFoundError, InterruptedError):  # the caller has gone, or was interrupted
            continue
        identity, pid, number, *arguments = _REQUEST.unpack(request)
        error = 0
        try:
            _change(*_wanted(pid, number, arguments), folders)
        except OSError as failure:
            error = failure.errno or errno.EPERM
        except OverflowError:
            error = errno.EFAULT
        with suppress(OSError):
            fcntl.ioctl(listener, _SEND, _RESPONSE.pack(identity, 0, -error))


def _wanted(pid: int, number: int, arguments: list[int]) -> tuple[str, int]:
    """The file, by a path that holds in this process, and its new mode."""
    if number in numbers_of("fchmod"):
        return f"/proc/{pid}/fd/{arguments[0] & 0xFFFFFFFF}", arguments[1]
    folder, address, mode, *_ = [_CURRENT_FOLDER, *arguments] if number in numbers_of("chmod") else arguments
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:  # noqa: PTH123
        path = os.fsdecode(os.pread(memory.fileno(), _PATH_LIMIT_BYTES, address).partition(b"\0")[0])
    if path.startswith("/proc/self/"):  # as the C library names a descriptor
        return path.replace("self", str(pid), 1), mode
    start = "cwd" if (folder := folder & 0xFFFFFFFF) == _CURRENT_FOLDER else f"fd/{folder}"
    return path and os.path.join(f"/proc/{pid}/{start}", path), mode  # noqa: PTH118


def _change(path: str, mode: int, folders: tuple[str, ...]) -> None:
    target = os.open(path, os.O_PATH)  # so that the file that is checked is the one that is changed
    try:
        if not (os.readlink(held := f"/proc/self/fd/{target}") + "/").startswith(folders):  # noqa: PTH115
            raise PermissionError
        allowed = 0o7777 if stat.S_ISDIR(os.fstat(target).st_mode) else 0o1777  # no setuid programs
        os.chmod(held, mode & allowed)  # noqa: PTH101
    finally:
        os.close(target)
