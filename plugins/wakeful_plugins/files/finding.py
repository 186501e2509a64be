"""Walks the workspace, for names or for text. Links are listed, and never followed."""

import os
import re
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from wakeful_sdk import ToolError, Workspace

from .text import PAGE_LIMIT_CHARS, TEXT_LIMIT_BYTES, lines_of, text_of

_NOT_ENTERED = (".git", ".venv", "__pycache__", "node_modules")
_AROUND_MATCH_CHARS = 120
_GLOB_TOKEN = re.compile(r"\*\*/?|\{[^{}]*\}|\[[^\[\]\\]+\]|.", re.DOTALL)
_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


def listing(workspace: Workspace, folder: str, glob: str, is_deep: bool) -> str:
    def describe(name: str, status: os.stat_result) -> str:
        if stat.S_ISLNK(status.st_mode):
            return f"{name} (a link)"
        return f"{name}/" if stat.S_ISDIR(status.st_mode) else f"{name} ({status.st_size:,} bytes)"

    found = _walk(workspace, folder, glob, is_deep)
    return _bounded(describe(*each) for each in found) or ("No name is like that." if glob else "The folder is empty.")


def matches(workspace: Workspace, folder: str, glob: str, wanted: str, is_regex: bool) -> str:
    try:
        pattern = re.compile(wanted if is_regex else re.escape(wanted), re.IGNORECASE)
    except (re.error, RecursionError, OverflowError) as error:
        raise ToolError(f"that is no regular expression: {error}") from None
    if workspace.path(folder).is_file():
        names: Iterable[str] = [folder]
    else:
        names = (name for name, status in _walk(workspace, folder, glob, True) if stat.S_ISREG(status.st_mode))
    skipped: list[str] = []

    def found_in(name: str) -> Iterator[str]:
        try:
            saved = text_of(name, workspace.read(name, limit_bytes=TEXT_LIMIT_BYTES))
        except ToolError:
            skipped.append(name)
            return
        guess = f" [read as {saved.encoding}]" * bool(saved.note)
        for number, line in enumerate(lines_of(saved.text), 1):
            if match := pattern.search(line):
                start = max(0, match.start() - _AROUND_MATCH_CHARS)
                yield f"{name}:{number}: {line[start : start + 2 * _AROUND_MATCH_CHARS]}{guess}"

    report = _bounded(line for name in names for line in found_in(name)) or "No match."
    return report + f"\n[Not searched, being binary, closed or too large: {len(skipped)} files.]" * bool(skipped)


def _walk(workspace: Workspace, folder: str, glob: str, is_deep: bool) -> Iterator[tuple[str, os.stat_result]]:
    start, pattern = workspace.path(folder), _pattern_of(glob or "*")
    waiting = _entries(workspace, start)
    while waiting:
        path, status = waiting.pop()
        if pattern.fullmatch(str(path.relative_to(start))):
            yield workspace.name_of(path), status
        if is_deep and stat.S_ISDIR(status.st_mode) and path.name not in _NOT_ENTERED:
            with suppress(OSError):
                waiting += _entries(workspace, path)


def _pattern_of(glob: str) -> re.Pattern[str]:
    """With no slash, it is for a name at any depth."""

    def translated(text: str) -> str:
        return "".join(
            f"(?:{'|'.join(map(translated, token[1:-1].split(',')))})"
            if token.startswith("{") and len(token) > 1
            else _WILDCARDS.get(token) or (token.replace("[!", "[^") if len(token) > 1 else re.escape(token))
            for token in _GLOB_TOKEN.findall(text)
        )

    try:
        return re.compile(
            translated(glob.removeprefix("./") if "/" in glob else f"**/{glob}"), re.IGNORECASE | re.DOTALL
        )
    except re.error as error:
        raise ToolError(f"that is no glob: {error.msg}") from None


def _entries(workspace: Workspace, folder: Path) -> list[tuple[Path, os.stat_result]]:
    """Last first, as a stack wants them."""
    entries = []
    with workspace.open_folder(folder) as descriptor:
        for name in sorted(os.listdir(descriptor), reverse=True):  # noqa: PTH208 - Path cannot list a descriptor
            with suppress(FileNotFoundError):
                entries.append((folder / name, os.lstat(name, dir_fd=descriptor)))
    return entries


def _bounded(lines: Iterable[str]) -> str:
    kept, room_chars = [], PAGE_LIMIT_CHARS
    for line in lines:
        if (room_chars := room_chars - len(line) - 1) < 0:
            kept.append("[There is more. Narrow it with folder or glob.]")
            break
        kept.append(line)
    return "\n".join(kept)
