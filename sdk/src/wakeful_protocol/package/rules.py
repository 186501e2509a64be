"""The format, and what a package may hold."""

import re
import stat

from msgspec import Struct

from wakeful_protocol.manifest import FILE_LIMIT, NAME_RULE, PLUGIN_NAME, SIZE_LIMIT_BYTES

SUFFIX = ".hmap"
FORMAT = 1
INDEX = ".hmap.json"  # dot files are left out of a build, so no plugin's own file has this name
PACKED_LIMIT_BYTES = 32 * 1024 * 1024

_PATH_LIMIT_BYTES = 255


class PackageError(Exception):
    """One sentence, fit to show."""


class Versioned(Struct):
    format: int


class Index(Versioned):
    name: str
    files: dict[str, str]


def check_packed_size(size_bytes: int) -> None:
    if size_bytes > PACKED_LIMIT_BYTES:
        raise PackageError(f"The package is over the limit of {PACKED_LIMIT_BYTES // 2**20} MiB.")


def check_plugin_name(name: str) -> None:
    if not PLUGIN_NAME.fullmatch(name):
        raise PackageError(f"{quoted(name)} cannot be the name: {NAME_RULE}.")


def check_path(path: str) -> None:
    parts = path.split("/")
    if path.startswith("/") or ".." in parts or re.match("[A-Za-z]:", path):
        problem = "leads outside the plugin's folder"
    elif "\\" in path:
        problem = "has a backslash in its name"
    elif not path.isprintable():
        problem = "has an unprintable character in its name"
    elif "" in parts or "." in parts:
        problem = "is not a plain relative path"
    elif len(path.encode()) > _PATH_LIMIT_BYTES:
        problem = f"has a path of over {_PATH_LIMIT_BYTES} bytes"
    else:
        return
    raise PackageError(f"{quoted(path)} {problem}.")


def check_kind(mode: int, path: str) -> None:
    if stat.S_ISLNK(mode):
        raise PackageError(f"{quoted(path)} is a symbolic link, which a package cannot hold: use a copy instead.")
    if stat.S_IFMT(mode) not in (0, stat.S_IFREG):  # zip tools on Windows record no kind
        raise PackageError(f"{quoted(path)} is not an ordinary file.")


def check_count(count: int, path: str, things: str = "files") -> None:
    if count > FILE_LIMIT:
        raise PackageError(f"{quoted(path)} takes the package over the limit of {FILE_LIMIT:,} {things}.")


def check_room(room_bytes: int, path: str) -> None:
    if room_bytes < 0:
        raise PackageError(f"{quoted(path)} takes the files over the limit of {SIZE_LIMIT_BYTES // 2**20} MiB.")


def quoted(name: str) -> str:
    """Short, on one line, and with no terminal escapes."""
    return repr(name if len(name) <= 100 else f"{name[:50]}…{name[-50:]}")
