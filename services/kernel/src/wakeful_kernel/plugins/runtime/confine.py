"""Confines this process, then becomes a plugin: `python -I -S confine.py RULES... -- PROGRAM ARGUMENTS...`.

It runs before every plugin, so it imports next to nothing. Landlock is called directly, because the `landlock` package
knows only paths, and not signals, sockets or ports.
"""

import ctypes
import os
import resource
import signal
import struct
import sys

PATHS_ABI, PORTS_ABI, SIGNALS_ABI = 3, 4, 6  # before 3, a file that may only be read can still be truncated

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_RIGHT_COUNT_BY_ABI = {1: 13, 2: 14, 3: 15, 5: 16, 9: 17}
_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR, _MAKE_CHAR, _MAKE_BLOCK = 1, 2, 4, 8, 1 << 6, 1 << 11
_FILE_RIGHTS = _EXECUTE | _WRITE_FILE | _READ_FILE | 0b111 << 14  # and truncate, ioctl and connect
_BIND_TCP, _ABSTRACT_SOCKETS_AND_SIGNALS = 1, 0b11
_NO_NEW_PRIVILEGES, _CAPABILITIES_V3, _DAC_OVERRIDE = 38, 0x20080522, 1 << 1

_libc = ctypes.CDLL(None, use_errno=True)


def landlock_abi() -> int:
    """0 where there is no Landlock."""
    return max(0, int(_libc.syscall(_CREATE_RULESET, None, 0, 1))) if sys.platform == "linux" else 0


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def _restrict(abi: int, rules: list[str]) -> None:
    handled = (1 << max(count for since, count in _RIGHT_COUNT_BY_ABI.items() if since <= abi)) - 1
    ports = _BIND_TCP if abi >= PORTS_ABI and "listen" not in rules else 0
    attributes = struct.pack("=QQQ", handled, ports, _ABSTRACT_SOCKETS_AND_SIGNALS if abi >= SIGNALS_ABI else 0)
    ruleset = _checked(_libc.syscall(_CREATE_RULESET, attributes, ctypes.c_size_t(len(attributes)), 0))
    rights = {"read": _EXECUTE | _READ_FILE | _READ_DIR, "write": handled & ~(_MAKE_CHAR | _MAKE_BLOCK)}
    for access, _, path in (rule.partition(":") for rule in rules if rule != "listen"):
        try:
            target = os.open(path, os.O_PATH)
        except OSError:  # not on this machine
            continue
        allowed = rights[access] & (handled if os.path.isdir(path) else _FILE_RIGHTS)  # noqa: PTH112
        _checked(_libc.syscall(_ADD_RULE, ruleset, 1, struct.pack("=Qi", allowed, target), 0))
        os.close(target)
    if ports:  # a port of the system's choosing, which outbound connections may ask for too
        _checked(_libc.syscall(_ADD_RULE, ruleset, 2, struct.pack("=QQ", _BIND_TCP, 0), 0))
    _checked(_libc.syscall(_RESTRICT_SELF, ruleset, 0))
    os.close(ruleset)


def _give_up_privileges() -> None:
    """Root could otherwise read the kernel's environment. It keeps only its way past file modes, within Landlock."""
    _checked(_libc.prctl(_NO_NEW_PRIVILEGES, *map(ctypes.c_ulong, (1, 0, 0, 0))))
    header, held = ctypes.create_string_buffer(struct.pack("=Ii", _CAPABILITIES_V3, 0)), ctypes.create_string_buffer(24)
    _checked(_libc.capget(header, held))
    kept = struct.unpack_from("=I", held.raw)[0] & _DAC_OVERRIDE
    _checked(_libc.capset(header, struct.pack("=6I", kept, kept, 0, 0, 0, 0)))


def _volunteer_for_the_oom_killer() -> None:
    try:
        with open("/proc/self/oom_score_adj", "w") as score:  # noqa: PTH123
            score.write("1000")
    except OSError:
        pass


def _main(arguments: list[str]) -> None:
    rules, command = arguments[: arguments.index("--")], arguments[arguments.index("--") + 1 :]
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores them, and that would be inherited
        signal.signal(number, signal.SIG_DFL)
    try:
        if sys.platform == "linux":
            _volunteer_for_the_oom_killer()
            _give_up_privileges()
        if abi := landlock_abi():
            _restrict(abi, rules)
        os.execv(command[0], command)
    except OSError as error:
        sys.exit(f"{os.path.basename(command[0])} cannot be run: {error.strerror}")  # noqa: PTH119


if __name__ == "__main__":
    _main(sys.argv[1:])
