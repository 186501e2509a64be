"""The folder that the agent works in, which several plugins share."""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from wakeful_sdk._errors import ToolError
from wakeful_sdk._helpers.disk import write_whole

_READ_LIMIT_BYTES = 50 * 1024 * 1024


class Workspace:
    """`plugin.workspace`, which needs the `workspace` capability. `root` is its real path.

    Names come from the model, so each method raises `ToolError`, in words that the model can act on.
    """

    def __init__(self, root: Path) -> None:
        self.root = root.resolve()

    def path(self, name: str) -> Path:
        """Where a name leads, with links followed. It need not exist, but must be inside the workspace."""
        try:
            path = Path(os.path.realpath(self.root / name))
        except ValueError:
            raise ToolError(f"{name[:200]!r} cannot be a file's name") from None
        if not path.is_relative_to(self.root):
            raise ToolError(f"{name[:200]} leads outside the workspace; give a path within it, such as notes/todo.md")
        return path

    def read(self, name: str, *, limit_bytes: int = _READ_LIMIT_BYTES) -> bytes:
        """A whole file."""
        with self._explained(name), open(self.path(name), "rb", opener=_without_waiting) as file:
            status = os.fstat(file.fileno())
            if not stat.S_ISREG(status.st_mode):
                raise ToolError(f"{name} is not an ordinary file")
            if status.st_size > limit_bytes:
                raise ToolError(f"{name} is {status.st_size:,} bytes, and the limit is {limit_bytes:,}")
            return file.read(limit_bytes)

    def write(self, name: str, data: bytes) -> None:
        """Write a file whole or not at all, and make its folders. One that was there keeps its mode."""
        path = self.path(name)
        with self._explained(name):
            if path.is_dir():
                raise IsADirectoryError(errno.EISDIR, "")
            path.parent.mkdir(parents=True, exist_ok=True)
            write_whole(path, data)

    @contextmanager
    def _explained(self, name: str) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError:
            raise ToolError(f"there is no file {name} in the workspace") from None
        except IsADirectoryError:
            raise ToolError(f"{name} is a folder, not a file") from None
        except (FileExistsError, NotADirectoryError):
            raise ToolError(f"a part of the path {name} is a file, not a folder") from None
        except PermissionError:
            raise ToolError(
                f"{name} is closed to Wakeful. The owner can open the workspace to the user with id {os.getuid()}"
            ) from None
        except OSError as error:
            raise ToolError(f"{name[:200]} cannot be used: {error.strerror}") from None


def _without_waiting(path: str, flags: int) -> int:
    """Or opening a named pipe would wait for ever."""
    return os.open(path, flags | os.O_NONBLOCK)
