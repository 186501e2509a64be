"""Keeps the skills on offer in step with the folder. While there are none, the plugin needs no process."""

import threading
import time
from contextlib import suppress
from functools import partial
from typing import Annotated

from msgspec import Meta

from wakeful_sdk import KernelError, Media, Plugin, ToolError

from .skill_folder import InstalledSkill, Scan, SkillFolder

_LOOK_EVERY_S = 2

plugin = Plugin("skills")
skill_folder = SkillFolder(plugin.workspace)


class OfferedSkills:
    """The skills that are registered with Wakeful, and the problems that were last reported."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._offered: dict[str, str] = {}  # their descriptions
        self._reported: list[str] | None = None

    def offer(self) -> Scan:
        scan = skill_folder.scan()
        wanted = {name: found.skill.description for name, found in scan.skills.items()}
        for name in [name for name, description in self._offered.items() if wanted.get(name) != description]:
            plugin.unregister("skill", name)
            del self._offered[name]
        for name in [name for name in wanted if name not in self._offered]:
            try:
                plugin.skill(name, wanted[name])(partial(_instructions, name))
                self._offered[name] = wanted[name]
            except (PermissionError, ValueError) as refusal:
                scan.problems.append(f"{scan.skills.pop(name).folder}: {refusal}")
        return scan

    def refresh(self) -> Scan:
        with self._lock:
            scan = self.offer()
            if scan.problems != self._reported:
                plugin.report_health("; ".join(scan.problems) or None).result()
                self._reported = scan.problems
            return scan


offered_skills = OfferedSkills()


@plugin.tool(read_only=True, parallel=True)
def skill_list() -> str:
    """List the installed skills (SKILL.md folders of instructions), find new ones, and say why any cannot be used."""
    skills, problems = offered_skills.refresh()
    lines = [f"{name}: {found.skill.description}" for name, found in skills.items()]
    lines = lines or ["There are no skills. A skill is a file skills/NAME/SKILL.md in the workspace."]
    return "\n".join([*lines, *(f"Not usable: {problem}" for problem in problems)])


@plugin.tool(read_only=True, parallel=True)
def skill_file(
    skill: Annotated[str, Meta(max_length=200, description="The skill's name")],
    path: Annotated[str, Meta(min_length=1, max_length=1000, description="Within its folder: references/api.md")],
) -> str | Media:
    """Read a file that comes with a skill: a reference, a template, a picture or a script. Nothing is run."""
    return skill_folder.file_of(_find(skill), path)


@plugin.command("skills")
def list_skills() -> str:
    """List the skills, and look for new ones."""
    return skill_list()


def _instructions(name: str) -> str:
    return skill_folder.instructions_of(_find(name))


def _find(name: str) -> InstalledSkill:
    for offered, found in offered_skills.refresh().skills.items():
        if name in (offered, found.skill.name):
            return found
    raise ToolError(f"there is no usable skill named {name!r}; skill_list tells which there are")


def _watch_until_idle() -> None:
    while True:
        time.sleep(_LOOK_EVERY_S)
        with suppress(KernelError):
            offered_skills.refresh()


if any(offered_skills.offer()):
    plugin.task(every_s=_LOOK_EVERY_S)(offered_skills.refresh)
else:  # a task would keep the process up; this does so only once it has registered a skill
    threading.Thread(target=_watch_until_idle, daemon=True).start()
