"""Takes from a process all files but some folders, and the network unless it is to keep it. Its children inherit that.

Landlock guards files, signals, tracing and local sockets. A seccomp filter refuses what Landlock does not know.
"""

import ctypes
import errno
import os
import struct
import sys

_SIGNALS_ABI, _LOCAL_SOCKETS_ABI = 6, 9

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR, _REMOVE_FILE, _MAKE_FILE = 1, 2, 4, 8, 1 << 5, 1 << 8
_TRUNCATE, _DEVICE_CONTROL, _CONNECT = 1 << 14, 1 << 15, 1 << 16
_MAKE_SOCKET, _MAKE_PIPE, _MAKE_LINK = 1 << 9, 1 << 10, 1 << 12
_ALL, _READ = 0xFFFF, _EXECUTE | _READ_FILE | _READ_DIR
# Each has a right that the other lacks. Landlock then refuses hard links and renames between them, and mv copies.
_OWN, _SHARED = _ALL & ~_DEVICE_CONTROL, _ALL & ~(_EXECUTE | _MAKE_SOCKET | _MAKE_PIPE | _MAKE_LINK)
_ABSTRACT_SOCKETS_AND_SIGNALS = 0b11
_DEVICES = {
    **dict.fromkeys(
        (f"/dev/{name}" for name in ("full", "null", "random", "urandom", "zero")),
        _READ_FILE | _WRITE_FILE | _DEVICE_CONTROL,
    ),
    # Semaphores live here, and multiprocessing needs them. It cannot be listed, which hides other programs' files.
    "/dev/shm": _MAKE_FILE | _READ_FILE | _WRITE_FILE | _TRUNCATE | _REMOVE_FILE,
}

_MACHINES = ("x86_64", "aarch64")
_ARCHITECTURES = (0xC000003E, 0xC00000B7)
_NUMBERS = {  # of system calls, on each of the machines
    "seccomp": ([317], [277]),
    "socket": ([41], [198]),
    "socketpair": ([53], [199]),
    "connect": ([42], [203]),
    "prlimit": ([302], [261]),
    "io_uring": ([425, 426, 427], [425, 426, 427]),
    "keyrings": ([248, 249, 250], [217, 218, 219]),  # they last, and Linux looks up host names for them
    "ipc": ([29, 30, 31, 64, 65, 66, 68, 69, 70, 71, 220, 240, 241], [180, 181, *range(186, 197)]),
    "attributes": ([188, 189, 190, 197, 198, 199, 463, 466, 469], [5, 6, 7, 14, 15, 16, 463, 466, 469]),
    "chown": ([92, 93, 94, 260], [54, 55]),
    "chmod": ([90], []),
    "fchmod": ([91], [52]),
    "fchmodat": ([268], [53]),
    "open": ([2], []),
    "openat": ([257], [56]),
    "openat2": ([437], [437]),
    "mkdir": ([83], []),
    "mkdirat": ([258], [34]),
    "by_path": ([76, 84, 85, 87], [45]),  # truncate, rmdir, creat and unlink
    "unlinkat": ([263], [35]),
    "rename": ([82], []),
    "renameat": ([264, 316], [38, 276]),
    "link": ([86, 88], []),  # and symlink
    "linkat": ([265], [37]),
    "symlinkat": ([266], [36]),
    "fchmodat2": ([452], [452]),  # the C library does without it
}
# For each call that changes a file, the places of its arguments that hold a folder's descriptor and a path.
CHANGING: dict[str, list[tuple[int | None, int]]] = {
    **{name: [(None, 0)] for name in ("open", "mkdir", "by_path")},
    **{name: [(0, 1)] for name in ("openat", "mkdirat", "unlinkat")},
    "rename": [(None, 0), (None, 1)],
    "renameat": [(0, 1), (2, 3)],
    "link": [(None, 1)],
    "linkat": [(2, 3)],
    "symlinkat": [(1, 2)],
}
_TO_WRITE = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_LOAD, _AND, _IF_EQUAL, _IF_AT_LEAST, _IF_ANY_BIT, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x45, 0x06
_NUMBER_AT, _ARCHITECTURE_AT, _ARGUMENTS_AT, _FIRST_X32_NUMBER = 0, 4, 16, 0x40000000
_ALLOW, _NOTIFY, _ERROR = 0x7FFF0000, 0x7FC00000, 0x00050000
_SET_FILTER, _IS_ACTION_AVAILABLE, _WITH_LISTENER, _WAIT_THROUGH_SIGNALS = 1, 2, 8, 32
_AF_UNIX, _STREAM, _SEQPACKET = 1, 1, 5

_Instruction = tuple[int, int, int, int]  # an operation, how far it jumps if true and if false, and its operand

_libc = ctypes.CDLL(None, use_errno=True)


def obstacle() -> str | None:
    """Why this system cannot do it, if it cannot."""
    if sys.platform != "linux" or os.uname().machine not in _MACHINES or sys.maxsize < 2**32:
        return "it is not Linux on x86-64 or arm64"
    if _landlock_abi() < _SIGNALS_ABI:
        return "it lacks the Landlock of Linux 6.12 or later"
    if _libc.syscall(*numbers_of("seccomp"), _IS_ACTION_AVAILABLE, 0, struct.pack("=I", _NOTIFY)) < 0:
        return "it lacks seccomp"
    return None


def has_local_sockets() -> bool:
    """Whether Landlock can tell a command's own Unix sockets from other programs'. If not, it gets only pairs."""
    return _landlock_abi() >= _LOCAL_SOCKETS_ABI


def confine(own: list[str], shared: list[str], readable: list[str], is_offline: bool, is_traced: bool) -> int:
    """Returns the descriptor on which changes of file modes wait for an answer, and if it is traced, all changes."""
    rights = {path: _READ if os.path.isdir(path) else _READ & ~_READ_DIR for path in readable}  # noqa: PTH112
    _restrict_files(rights | _DEVICES | dict.fromkeys(own, _OWN) | dict.fromkeys(shared, _SHARED), is_offline)
    program = _filter([*(_offline() if is_offline else ()), *(_traced() if is_traced else ())])
    code = ctypes.create_string_buffer(b"".join(struct.pack("=HBBI", *each) for each in program))
    flags = _WITH_LISTENER | _WAIT_THROUGH_SIGNALS
    return _call(*numbers_of("seccomp"), _SET_FILTER, flags, struct.pack("HP", len(program), ctypes.addressof(code)))


def numbers_of(*names: str) -> list[int]:
    return [number for name in names for number in _NUMBERS[name][_MACHINES.index(os.uname().machine)]]


def _landlock_abi() -> int:
    return int(_libc.syscall(_CREATE_RULESET, None, 0, 1)) if sys.platform == "linux" else 0


def _call(*arguments: object) -> int:
    if (result := int(_libc.syscall(*arguments))) < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def _restrict_files(rights: dict[str, int], is_offline: bool) -> None:
    handled = _ALL | _CONNECT * (is_offline and has_local_sockets())
    attributes = struct.pack("=QQQ", handled, 0, _ABSTRACT_SOCKETS_AND_SIGNALS)
    ruleset = _call(_CREATE_RULESET, attributes, ctypes.c_size_t(len(attributes)), 0)
    for path, allowed in rights.items():
        try:
            target = os.open(path, os.O_PATH)
        except OSError:  # not on this machine
            continue
        _call(_ADD_RULE, ruleset, 1, struct.pack("=Qi", allowed, target), 0)
        os.close(target)
    _call(_RESTRICT_SELF, ruleset, 0)


def _offline() -> list[_Instruction]:
    allow, unknown, unreachable = _return(_ALLOW), _fail(errno.ENOSYS), _fail(errno.ENETUNREACH)
    if has_local_sockets():
        local = [_argument(0), *_when([_AF_UNIX], allow), *unreachable]
        sockets = _when(numbers_of("socket", "socketpair"), local)
    else:  # one of a pair of datagram sockets could still send to any path
        pair = [_argument(1), (_AND, 0, 0, 0xF), *_when([_STREAM, _SEQPACKET], allow), *unreachable]
        sockets = [
            *_when(numbers_of("socket", "connect"), unreachable),
            *_when(numbers_of("socketpair"), [_argument(0), *_when([_AF_UNIX], pair), *unreachable]),
        ]
    return [*sockets, *_when(numbers_of("io_uring", "keyrings", "ipc"), unknown)]


def _traced() -> list[_Instruction]:
    if_writing = [(_IF_ANY_BIT, 0, 1, _TO_WRITE), *_return(_NOTIFY), *_return(_ALLOW)]
    return [
        *_when(numbers_of("open"), [_argument(1), *if_writing]),
        *_when(numbers_of("openat"), [_argument(2), *if_writing]),
        *_when(numbers_of(*CHANGING), _return(_NOTIFY)),
        *_when(numbers_of("io_uring", "openat2"), _fail(errno.ENOSYS)),
    ]


def _filter(more: list[_Instruction]) -> list[_Instruction]:
    allow, unknown = _return(_ALLOW), _fail(errno.ENOSYS)
    native = [
        (_LOAD, 0, 0, _NUMBER_AT),
        (_IF_AT_LEAST, 0, 1, _FIRST_X32_NUMBER),
        *unknown,
        *more,
        *_when(numbers_of("fchmodat2"), unknown),
        *_when(numbers_of("prlimit"), [_argument(0), *_when([0], allow), *_fail(errno.EPERM)]),  # only its own
        *_when(numbers_of("attributes"), _fail(errno.EOPNOTSUPP)),
        *_when(numbers_of("chown"), _fail(0)),  # does nothing, so that tar and cp carry on
        *_when(numbers_of("chmod", "fchmod", "fchmodat"), _return(_NOTIFY)),
        *allow,
    ]
    architecture = _ARCHITECTURES[_MACHINES.index(os.uname().machine)]
    return [(_LOAD, 0, 0, _ARCHITECTURE_AT), *_when([architecture], native), *unknown]


def _when(values: list[int], then: list[_Instruction]) -> list[_Instruction]:
    """Runs `then`, which must return, if what was last loaded is one of the values."""
    return [each for value in values for each in [(_IF_EQUAL, 0, len(then), value), *then]]


def _argument(index: int) -> _Instruction:
    return (_LOAD, 0, 0, _ARGUMENTS_AT + 8 * index)


def _return(action: int) -> list[_Instruction]:
    return [(_RETURN, 0, 0, action)]


def _fail(code: int) -> list[_Instruction]:
    return _return(_ERROR | code)
