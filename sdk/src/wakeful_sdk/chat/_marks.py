"""A channel's bookmarks."""

from pathlib import Path
from typing import Any

import msgspec

from wakeful_sdk._helpers.disk import write_whole


class Marks:
    """A few small JSON values in a file, which outlive a crash: such as how far the channel has read."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def get(self, name: str, default: Any = None) -> Any:
        """From the disk, since on a reload the last process writes until this one begins."""
        return self._all().get(name, default)

    def set(self, name: str, value: Any) -> None:
        """Returns once it is on the disk. None deletes it."""
        marks = self._all()
        if marks.get(name) != value:
            changed = {key: each for key, each in (marks | {name: value}).items() if each is not None}
            write_whole(self._path, msgspec.json.encode(changed))

    def _all(self) -> dict[str, Any]:
        try:
            return msgspec.json.decode(self._path.read_bytes(), type=dict[str, Any])
        except (FileNotFoundError, msgspec.DecodeError):
            return {}
