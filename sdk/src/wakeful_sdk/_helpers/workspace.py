"""The folders that the agent works in: a person's own, and the household's shared one."""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

from wakeful_protocol.spawning import SHARED_FOLDER, SHARED_PATH, guests_folder, located
from wakeful_protocol.types import Sender
from wakeful_sdk._errors import ToolError
from wakeful_sdk._helpers.disk import write_whole_in

_READ_LIMIT_BYTES = 50 * 1024 * 1024
_AS_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


class Workspace:
    """`plugin.workspace`. `root` is its real path.

    With the `workspaces` capability, `shared` is the real path of the household's folder, which names reach as
    `/shared`. Names come from the model, so each method raises `ToolError`, in words that the model can act on.
    """

    def __init__(self, root: Path, shared: Path | None = None) -> None:
        self.root, self.shared = root.resolve(), shared and shared.resolve()

    def path(self, name: str) -> Path:
        """Where a name leads, with links followed. It need not exist, but must stay in the folder where it begins."""
        given = located(name, self.root, self.shared)
        try:
            path = Path(os.path.realpath(given))
        except ValueError:
            raise ToolError(f"{name[:200]!r} cannot be a file's name") from None
        if not path.is_relative_to(self._top_of(given)):
            raise ToolError(f"{name[:200]} leads outside the workspace; give a path within it, such as notes/todo.md")
        return path

    def name_of(self, path: Path) -> str:
        """The name by which the model knows a real path."""
        top = self._top_of(path)
        return str(Path("" if top == self.root else SHARED_PATH) / path.relative_to(top))

    @contextmanager
    def open_folder(self, folder: Path, *, make: bool = False) -> Iterator[int]:
        """A descriptor of a real path, for `dir_fd`. Raises OSError, also if a part has become a link since `path`.

        Someone's command can swap a folder for a link at any time, so each part is opened by itself.
        """
        with ExitStack() as opened:
            opened.callback(os.close, descriptor := os.open(top := self._top_of(folder), _AS_FOLDER))
            for part in folder.relative_to(top).parts:
                if make:
                    with suppress(FileExistsError):
                        os.mkdir(part, dir_fd=descriptor)
                opened.callback(os.close, descriptor := os.open(part, _AS_FOLDER, dir_fd=descriptor))
            yield descriptor

    def read(self, name: str, *, limit_bytes: int = _READ_LIMIT_BYTES) -> bytes:
        """A whole file."""
        with (
            self._explained(name),
            self.open_folder((path := self._file(name)).parent) as folder,
            open(path.name, "rb", opener=partial(_open_in, folder)) as file,
        ):
            status = os.fstat(file.fileno())
            if not stat.S_ISREG(status.st_mode):
                raise ToolError(f"{name} is not an ordinary file")
            if status.st_size > limit_bytes:
                raise ToolError(f"{name} is {status.st_size:,} bytes, and the limit is {limit_bytes:,}")
            return file.read(limit_bytes)

    def write(self, name: str, data: bytes) -> None:
        """Write a file whole or not at all, and make its folders. One that was there keeps its mode."""
        with self._explained(name), self.open_folder((path := self._file(name)).parent, make=True) as folder:
            write_whole_in(folder, path.name, data)

    def _file(self, name: str) -> Path:
        if (path := self.path(name)).is_dir() or path == self._top_of(path):
            raise IsADirectoryError(errno.EISDIR, "")
        return path

    def _top_of(self, path: Path) -> Path:
        return self.shared if self.shared and path.is_relative_to(self.shared) else self.root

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


def workspace_of(sender: Sender | None, owners: Path, others: Path) -> Workspace:
    """A guest's is made when it is first wanted."""
    root = others / guests_folder(sender.user) if sender and sender.user is not None else owners
    for folder in (root, others / SHARED_FOLDER):
        folder.mkdir(parents=True, exist_ok=True)
    return Workspace(root, others / SHARED_FOLDER)


def _open_in(folder: int, name: str, flags: int) -> int:
    """Without O_NONBLOCK, opening a named pipe would wait for ever."""
    return os.open(name, flags | os.O_NONBLOCK | os.O_NOFOLLOW, dir_fd=folder)
