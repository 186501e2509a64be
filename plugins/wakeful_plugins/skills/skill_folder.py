"""The folder `skills`: which skills it holds, and their files."""

import hashlib
import mimetypes
import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from wakeful_sdk import Media, SavedText, SkillReview, ToolError, Workspace, channel_name, encodable

from .format import Skill, parse_skill

_SKILL_LIMIT = 200
_TEXT_LIMIT_BYTES, _FILE_LIMIT_BYTES = 1024 * 1024, 10 * 1024 * 1024
_LISTED_FILES = 100
_MAIN_FILES = ("SKILL.md", "skill.md")
_CLUTTER = ("node_modules", "__pycache__", "__MACOSX")


class InstalledSkill(NamedTuple):
    folder: str  # from the workspace
    skill: Skill
    digest: str  # of the main file, as it was read

    @property
    def folder_name(self) -> str:
        return self.folder.removeprefix("skills/")


class Scan(NamedTuple):
    skills: dict[str, InstalledSkill]  # by the name under which each is offered
    problems: list[str]


class SkillFolder:
    """Finds and reads the skills in the workspace, and caches those that it has parsed."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._parsed: dict[str, tuple[object, InstalledSkill | str]] = {}

    def scan(self) -> Scan:
        """Only files that have changed are read again."""
        try:
            names = sorted(each.name for each in self._workspace.path("skills").iterdir() if _may_be_skill(each))
        except FileNotFoundError:
            names = []
        except (OSError, ToolError) as error:
            return Scan({}, [f"skills cannot be read: {_reason(error)}"])
        self._parsed = {name: self._parse(name) for name in names[:_SKILL_LIMIT]}
        scan = Scan({}, [])
        for name, (_, found) in self._parsed.items():
            if isinstance(found, str):
                scan.problems.append(encodable(f"skills/{name}: {found}"))
            else:
                scan.skills[found.skill.name if found.skill.name.isascii() else channel_name(found.skill.name)] = found
        if names[_SKILL_LIMIT:]:
            scan.problems.append(f"only the first {_SKILL_LIMIT} of {len(names):,} folders are read")
        return scan

    def stamp_of(self, scan: Scan) -> object:
        """It changes with any file of these skills."""
        stamps: list[object] = [found.digest for found in scan.skills.values()]
        for found in scan.skills.values():
            with suppress(OSError, ToolError):
                for folder, _, files in os.walk(self._workspace.path(found.folder)):
                    paths = [folder, *(f"{folder}/{name}" for name in files)]
                    stamps += [(path, os.lstat(path).st_ctime_ns) for path in paths]
        return stamps

    def instructions_of(self, found: InstalledSkill, review: SkillReview) -> str:
        parts = [found.skill.instructions, f"This skill is the folder {found.folder} in the workspace."]
        if found.skill.compatibility:
            parts.append(f"It needs: {found.skill.compatibility}")
        paths = sorted({*review.files, *review.links} - {*_MAIN_FILES})
        if files := [path for path in paths if all(map(_is_wanted, path.split("/")))]:
            more = ", and more" * (len(files) > _LISTED_FILES)
            parts.append(f"Read its other files with skill_file: {', '.join(files[:_LISTED_FILES])}{more}")
        return encodable("\n\n".join(parts).strip())

    def file_of(self, found: InstalledSkill, name: str) -> str | Media:
        data = self._workspace.read(self._within(found.folder, name), limit_bytes=_FILE_LIMIT_BYTES)
        mime = mimetypes.guess_type(name)[0] or "application/octet-stream"
        try:
            if mime != "application/pdf":
                saved = SavedText(data)
                return saved.with_note(saved.text.replace("\r\n", "\n"))
        except ValueError as error:
            if mime.startswith("text/"):
                raise ToolError(f"{name}: {error}") from None
        return Media(data, mime, Path(name).name)

    def _within(self, folder: str, name: str) -> str:
        root = self._workspace.path(folder)
        if "\0" in name or not Path(os.path.realpath(root / name)).is_relative_to(root):
            raise ToolError(f"{name[:200]} leads outside the skill; give a path within it, such as references/api.md")
        return str(Path(folder, name))

    def _parse(self, name: str) -> tuple[object, InstalledSkill | str]:
        folder, stamp = f"skills/{name}", None
        try:
            root = self._workspace.path(folder)
            if not (main := next((each for each in _MAIN_FILES if (root / each).exists()), None)):
                return None, "it has no SKILL.md"
            status = (root / main).stat()
            stamp = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
            if (known := self._parsed.get(name)) and known[0] == stamp:
                return known
            data = self._workspace.read(self._within(folder, main), limit_bytes=_TEXT_LIMIT_BYTES)
            return stamp, InstalledSkill(folder, parse_skill(data, name), hashlib.sha256(data).hexdigest())
        except ValueError as error:
            return stamp, str(error)
        except (OSError, ToolError) as error:
            return None, _reason(error)


def _may_be_skill(path: Path) -> bool:
    return _is_wanted(path.name) and (path.is_symlink() or path.is_dir())


def _is_wanted(name: str) -> bool:
    return not name.startswith(".") and name not in _CLUTTER


def _reason(error: Exception) -> str:
    return (isinstance(error, OSError) and error.strerror) or str(error)
