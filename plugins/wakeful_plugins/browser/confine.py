"""Confines this process, then becomes Chromium: `python -I -S confine.py FOLDER PORTS PROGRAM ARGUMENTS...`.

Chromium's flags ask it to use the proxy. Landlock holds it to that, and keeps it from the other Chromiums and the
plugin, as far as this Linux can. That matters most where Chromium's own sandbox cannot run.
"""

import ctypes
import os
import struct
import sys

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF, _NO_NEW_PRIVILEGES = 444, 445, 446, 38
_PATH_RULE, _PORT_RULE = 1, 2
_WRITE_FILE, _TRUNCATE, _CONNECT_TCP = 1 << 1, 1 << 14, 1 << 1
# What each version of Landlock adds. Reading files is left to the plugin's own sandbox.
_FILE_RIGHTS = {1: 0x1FF2, 2: 1 << 13, 3: _TRUNCATE, 9: 1 << 16}  # changing; moving; truncating; local sockets
_NETWORK_RIGHTS = {4: 0b11, 10: 0b1100}  # TCP; UDP
_SCOPES = {6: 0b11}  # abstract sockets and signals

_libc = ctypes.CDLL(None, use_errno=True)


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def _restrict(abi: int, folders: list[str], ports: list[int]) -> None:
    files, network, scopes = (
        sum(rights for since, rights in table.items() if since <= abi)
        for table in (_FILE_RIGHTS, _NETWORK_RIGHTS, _SCOPES)
    )
    attributes = struct.pack("=QQQ", files, network, scopes)
    ruleset = _checked(_libc.syscall(_CREATE_RULESET, attributes, ctypes.c_size_t(len(attributes)), 0))
    # Chromium's own sandbox maps its user through /proc.
    allowed = dict.fromkeys(folders, files) | dict.fromkeys(("/dev/null", "/proc"), files & (_WRITE_FILE | _TRUNCATE))
    for path, rights in allowed.items():
        rule = struct.pack("=Qi", rights, os.open(path, os.O_PATH))
        _checked(_libc.syscall(_ADD_RULE, ruleset, _PATH_RULE, rule, 0))
    for port in ports if network else ():
        _checked(_libc.syscall(_ADD_RULE, ruleset, _PORT_RULE, struct.pack("=QQ", _CONNECT_TCP, port), 0))
    _checked(_libc.prctl(_NO_NEW_PRIVILEGES, *map(ctypes.c_ulong, (1, 0, 0, 0))))
    _checked(_libc.syscall(_RESTRICT_SELF, ruleset, 0))


def _main(folder: str, ports: str, *command: str) -> None:
    os.chdir(folder)
    if sys.platform == "linux":
        # Chromium makes a socket in there, and gives up if its path is over 107 bytes.
        os.environ |= {"TMPDIR": "/proc/self/cwd", "HOME": folder}
        profiles = [each.partition("=")[2] for each in command if each.startswith("--user-data-dir=")]
        if (abi := _libc.syscall(_CREATE_RULESET, None, 0, 1)) > 0:
            _restrict(abi, [folder, *profiles], [int(port) for port in ports.split(",")])
    os.execv(command[0], command)


if __name__ == "__main__":
    _main(*sys.argv[1:])
