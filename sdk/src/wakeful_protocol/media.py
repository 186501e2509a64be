"""Bytes that are not text."""

import mimetypes
from os import PathLike
from pathlib import Path


class Media:
    """An image, a sound or any other file. A tool may return one, or take one as a parameter.

    The model sees it as `[mime digest]`, and passes it on by that reference.
    """

    # No Struct or dataclass: msgspec would put the bytes into the JSON, where they must travel beside it.
    __slots__ = ("data", "mime", "name")

    def __init__(self, data: bytes, mime: str = "application/octet-stream", name: str | None = None) -> None:
        if not isinstance(data, bytes | bytearray | memoryview):
            raise TypeError(f"Media takes bytes, not {type(data).__name__}; Media.from_file reads a file")
        self.data, self.mime, self.name = bytes(data), mime, name

    @classmethod
    def from_file(cls, path: str | PathLike[str]) -> "Media":
        """Read a file, and guess its type from its name."""
        file = Path(path)
        return cls(file.read_bytes(), mimetypes.guess_type(file.name)[0] or "application/octet-stream", file.name)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Media) and (self.data, self.mime, self.name) == (other.data, other.mime, other.name)

    def __repr__(self) -> str:
        return f"Media({len(self.data):,} bytes, {self.mime!r}, {self.name!r})"
