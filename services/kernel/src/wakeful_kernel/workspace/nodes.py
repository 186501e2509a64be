"""What is at a path of the workspace. The journal stores these, so field names stay.

JSON cannot hold a name that is not UTF-8. So in a path here, each such byte is a NUL and two hex digits.
"""

import os
import re
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from wakeful_protocol.spawning import SHARED_FOLDER, SHARED_PATH, guests_folder

OWNERS = ""  # any other workspace goes by its folder in `workspaces/`


class Node(Struct, frozen=True, omit_defaults=True, gc=False):
    kind: Literal["file", "link", "folder"]
    content: str = ""  # a link's target; a file's SHA-256, or if it was not read, a tilde and its inode, size and time
    mode: int = 0
    size_bytes: int = 0
    modified_ns: int = 0
    is_outside: bool = False  # it holds outside text


def is_same(one: Node | None, other: Node | None) -> bool:
    if one is None or other is None:
        return one is other
    return (one.kind, one.content, one.mode) == (other.kind, other.content, other.mode)


def from_disk(name: str) -> str:
    return re.sub("[\udc80-\udcff]", lambda byte: f"\0{ord(byte[0]) & 0xFF:02x}", name)


def to_disk(path: str) -> str:
    return re.sub("\0(..)", lambda byte: chr(0xDC00 + int(byte[1], 16)), path)


def workspace_of(user: str | None) -> str:
    return OWNERS if user is None else guests_folder(user)


def shown(path: str, workspace: str = OWNERS) -> str:
    """As the tools of its holder name it."""
    return f"{SHARED_PATH}/" * (workspace == SHARED_FOLDER) + path.replace("\0", "\\x")


def is_within(path: str, folder: str) -> bool:
    """The empty path is the workspace itself."""
    return not folder or path == folder or path.startswith(f"{folder}/")


def parents_of(path: str) -> Iterator[str]:
    while path := os.path.dirname(path):  # noqa: PTH120
        yield path
