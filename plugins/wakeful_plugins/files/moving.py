"""Moves files and folders, also between a person's workspace and the shared one."""

import os
import shutil
import stat
from contextlib import ExitStack, suppress
from pathlib import Path

from wakeful_sdk import ToolError, Workspace

_DEPTH_LIMIT = 100


def move(workspace: Workspace, source: Path, target: Path) -> None:
    """Between the two it copies, so that no link, hard or symbolic, joins a private file to a shared one."""
    with workspace.open_folder(source.parent) as old, workspace.open_folder(target.parent, make=True) as new:
        if source.is_relative_to(workspace.root) == target.is_relative_to(workspace.root):
            os.rename(source.name, target.name, src_dir_fd=old, dst_dir_fd=new)
            return
        draft = f".draft-{os.urandom(6).hex()}"
        try:
            _copy(old, source.name, new, draft, depth=0)
            os.rename(draft, target.name, src_dir_fd=new, dst_dir_fd=new)
        finally:
            with suppress(FileNotFoundError):
                _delete(new, draft)
        os.fsync(new)
        _delete(old, source.name)


def _copy(old: int, name: str, new: int, new_name: str, depth: int) -> None:
    mode = os.lstat(name, dir_fd=old).st_mode
    if not (stat.S_ISREG(mode) or stat.S_ISDIR(mode)) or depth > _DEPTH_LIMIT:
        raise ToolError(f"{name} cannot go to or from /shared: it is a link or a special file, or too deep")
    with ExitStack() as opened:
        opened.callback(os.close, source := os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=old))
        if stat.S_ISDIR(mode):
            os.mkdir(new_name, dir_fd=new)
            opened.callback(os.close, target := os.open(new_name, os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=new))
            for each in os.listdir(source):  # noqa: PTH208 - Path cannot list a descriptor
                _copy(source, each, target, each, depth + 1)
        else:
            flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
            opened.callback(os.close, target := os.open(new_name, flags, mode & 0o777, dir_fd=new))
            with open(source, "rb", closefd=False) as reader, open(target, "wb", closefd=False) as writer:
                shutil.copyfileobj(reader, writer)
        status = os.fstat(source)
        os.utime(target, ns=(status.st_atime_ns, status.st_mtime_ns))
        os.fsync(target)


def _delete(folder: int, name: str) -> None:
    is_folder = stat.S_ISDIR(os.lstat(name, dir_fd=folder).st_mode)
    (shutil.rmtree if is_folder else os.unlink)(name, dir_fd=folder)
