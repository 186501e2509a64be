"""What the memories from a file are called. Ids hold a hash of its path, so that a later import finds them."""

import hashlib
import os
from pathlib import Path

from wakeful_cli.screen import one_line

_NAME_LIMIT_CHARS = 100
_SOURCE_LIMIT_CHARS = 180  # a correction adds to it


class FileOrigin:
    """Derives the ids, thread and source labels of one file's memories from its path."""

    def __init__(self, path: Path) -> None:
        self._hash = hashlib.sha256(os.fsencode(os.path.realpath(path))).hexdigest()[:16]
        self.name = _shortened(one_line(path.name), _NAME_LIMIT_CHARS)
        self.thread = f"{self.name} ({self._hash[:8]})"
        self.prefix = f"file-{self._hash}"

    def id_of(self, number: int) -> str:
        return f"{self.prefix}-{number}"

    def source(self, place: str) -> str:
        place = one_line(" ".join(place.split()))
        return _shortened(f"{self.name}, {place}", _SOURCE_LIMIT_CHARS) if place else self.name


def prefix_of(id: str) -> str:
    return id.rpartition("-")[0]


def counted(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def _shortened(text: str, limit_chars: int) -> str:
    return text if len(text) <= limit_chars else text[: limit_chars - 1] + "…"
