"""The file tools."""

import mimetypes
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from wakeful_sdk import Media, Plugin, SavedText, ToolError

from . import finding, moving
from .text import TEXT_LIMIT_BYTES, page_of, replaced, text_of

plugin = Plugin("files")

Name = Annotated[
    str, Meta(min_length=1, max_length=1000, description="In the workspace, or /shared/NAME for the household's")
]
Folder = Annotated[
    str,
    Meta(max_length=1000, description="In the workspace, which is the default, or /shared for the household's"),
]
Glob = Annotated[str, Meta(max_length=200, description="Only names like this, such as *.md")]


@plugin.tool(guests=True, title="Read a file", effect="reads", read_only=True, parallel=True)
def file_read(path: Name, line: Annotated[int, Meta(ge=1, description="The line to start at")] = 1) -> str:
    """Read a text file, by its name. A long one comes a page at a time."""
    saved = _saved(path)
    return saved.with_note(page_of(saved.text, line))


@plugin.tool(guests=True, title="Write a file", effect="undoable", destinations=["path"], no_memory=True)
def file_write(
    path: Name,
    content: str,
    append: Annotated[bool, Meta(description="True adds to the end of the file. False replaces all of it")] = False,
) -> str:
    """Write a text file that the user names, or add to the end of one. Folders are made."""
    try:
        saved = _saved(path)
    except ToolError:
        if append and _exists(path):
            raise
        saved, text = SavedText(b""), content
    else:
        text = (saved.text if append else "") + saved.with_line_ends(content)
    plugin.workspace.write(path, data := _encoded(path, saved, text))
    return saved.with_note(f"Wrote {path}: {len(data):,} bytes.")


@plugin.tool(guests=True, title="Edit a file", effect="undoable", destinations=["path"])
def file_edit(
    path: Name,
    old: Annotated[str, Meta(min_length=1, description="Exactly as it stands in the file")],
    new: str,
    everywhere: Annotated[bool, Meta(description="Otherwise `old` must stand there once")] = False,
) -> str:
    """Edit a text file in the workspace by replacing a passage. The rest, its encoding and its line ends are kept."""
    saved = _saved(path)
    text, count = replaced(saved.text, old, saved.with_line_ends(new), everywhere)
    plugin.workspace.write(path, _encoded(path, saved, text))
    return saved.with_note(f"Replaced {count} passage{'s' * (count > 1)} in {path}.")


@plugin.tool(guests=True, title="List files", effect="reads", read_only=True, parallel=True)
def file_list(folder: Folder = "", glob: Glob = "", recursive: bool = False) -> str:
    """List the files and folders in the workspace, or find files by name."""
    with _explained(folder):
        return finding.listing(plugin.workspace, folder, glob, recursive or bool(glob))


@plugin.tool(guests=True, title="Search in files", effect="reads", read_only=True, parallel=True, timeout_s=30)
def file_search(
    text: Annotated[str, Meta(min_length=1, max_length=1000, description="Found in any case")],
    folder: Folder = "",
    glob: Glob = "",
    regex: bool = False,
) -> str:
    """Search for text inside the workspace's files, like grep. Gives each file, line number and line."""
    with _explained(folder):
        return finding.matches(plugin.workspace, folder, glob, text, regex)


@plugin.tool(guests=True, title="Move a file or a folder", effect="undoable", destinations=["path", "to"])
def file_move(path: Name, to: Name) -> str:
    """Move or rename a file or a folder in the workspace. Nothing is overwritten."""
    to += Path(path).name * to.endswith("/")
    source, target = _itself(path), _itself(to)
    with _explained(path):
        source.lstat()
        if target.exists() or target.is_symlink():
            raise ToolError(f"{to} exists already; give the new name in full")
        moving.move(plugin.workspace, source, target)
    return f"Moved {path} to {to}."


@plugin.tool(guests=True, title="Delete a file", effect="undoable", destinations=["path"])
def file_delete(path: Name) -> str:
    """Delete a file, or an empty folder, in the workspace."""
    doomed = _itself(path)
    with _explained(path), plugin.workspace.open_folder(doomed.parent) as folder:
        is_folder = stat.S_ISDIR(os.lstat(doomed.name, dir_fd=folder).st_mode)
        (os.rmdir if is_folder else os.unlink)(doomed.name, dir_fd=folder)
    return f"Deleted {path}."


@plugin.tool(guests=True, title="Open a file as an attachment", effect="reads", read_only=True)
def file_attach(path: Name) -> Media:
    """Look at a picture in the workspace, or get any file as an attachment to send to the user."""
    return Media(
        plugin.workspace.read(path), mimetypes.guess_type(path)[0] or "application/octet-stream", Path(path).name
    )


@plugin.tool(guests=True, title="Save an attachment as a file", effect="undoable", destinations=["path"])
def file_save(attachment: Media, path: Name) -> str:
    """Save an attachment, an upload or a generated picture as a new file in the workspace."""
    if _exists(path):
        raise ToolError(f"{path} exists already; choose another name, or delete it first")
    plugin.workspace.write(path, attachment.data)
    return f"Wrote {path}: {len(attachment.data):,} bytes."


def _saved(name: str) -> SavedText:
    return text_of(name, plugin.workspace.read(name, limit_bytes=TEXT_LIMIT_BYTES))


def _exists(name: str) -> bool:
    with _explained(name):
        return plugin.workspace.path(name).exists()


def _encoded(name: str, saved: SavedText, text: str) -> bytes:
    try:
        return saved.encode(text)
    except ValueError as error:
        raise ToolError(f"nothing was changed in {name}: {error}. A new file would be UTF-8") from None


def _itself(name: str) -> Path:
    """A link, and not what it leads to."""
    if (path := Path(name)).name in ("", "..") or path == Path("/shared") or "\0" in name:
        raise ToolError(f"{name!r} names no file or folder within the workspace")
    return plugin.workspace.path(str(path.parent)) / path.name


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ToolError(f"{name[:200] or 'the workspace'}: {error.strerror}") from None
