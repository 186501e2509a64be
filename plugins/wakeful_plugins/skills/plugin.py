"""Keeps the skills on offer in step with the folder. While there are none, the plugin needs no process."""

import threading
import time
from contextlib import suppress
from functools import partial
from typing import Annotated

from msgspec import Meta

from wakeful_sdk import KernelError, Media, Plugin, SkillReview, ToolError

from .review import whole_text_of
from .skill_folder import InstalledSkill, Scan, SkillFolder

_LOOK_EVERY_S = 2
_WAITING = "a task has written to it, so it loads once the owner has read it, by sending /skills show {}"

plugin = Plugin("skills")
skill_folder = SkillFolder(plugin.workspace)


class OfferedSkills:
    """The skills that are registered with Wakeful, and the problems that were last reported."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._offered: dict[str, str] = {}  # their descriptions
        self._reported: list[str] | None = None
        self._stamp: object = None
        self.reviews: dict[str, SkillReview] = {}

    def _accepted(self, is_asked_for: bool) -> Scan:
        """Wakeful is asked after the reading, and about the very bytes that were read. So no write can slip between."""
        scan = skill_folder.scan()
        if (stamp := skill_folder.stamp_of(scan)) != self._stamp or is_asked_for:
            self.reviews, self._stamp = plugin.review_skills().result() if scan.skills else {}, stamp
        for name, found in list(scan.skills.items()):
            review = self.reviews.get(found.folder_name)
            if not (review and review.is_accepted and found.digest in review.files.values()):
                del scan.skills[name]
                scan.problems.append(f"{found.folder}: {_WAITING.format(found.folder_name)}")
        return scan

    def _offer(self, scan: Scan) -> Scan:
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

    def refresh(self, is_asked_for: bool = True) -> Scan:
        with self._lock:
            scan = self._offer(self._accepted(is_asked_for))
            if scan.problems != self._reported:
                plugin.report_health("; ".join(scan.problems) or None).result()
                self._reported = scan.problems
            return scan


offered_skills = OfferedSkills()


@plugin.tool(title="List the skills", effect="reads", read_only=True, parallel=True)
def skill_list() -> str:
    """List the installed skills (SKILL.md folders of instructions), find new ones, and say why any cannot be used."""
    skills, problems = offered_skills.refresh()
    lines = [f"{name}: {found.skill.description}" for name, found in skills.items()]
    lines = lines or ["There are no skills. A skill is a file skills/NAME/SKILL.md in the workspace."]
    return "\n".join([*lines, *(f"Not usable: {problem}" for problem in problems)])


@plugin.tool(title="Read a skill's file", effect="reads", read_only=True, parallel=True)
def skill_file(
    skill: Annotated[str, Meta(max_length=200, description="The skill's name")],
    path: Annotated[str, Meta(min_length=1, max_length=1000, description="Within its folder: references/api.md")],
) -> str | Media:
    """Read a file that comes with a skill: a reference, a template, a picture or a script. Nothing is run."""
    return skill_folder.file_of(_find(skill), path)


@plugin.command("skills")
def skills_command(line: str) -> str:
    """List the skills. /skills show NAME shows one whole, to accept it."""
    match line.split():
        case []:
            return skill_list()
        case ["show", name]:
            if (review := plugin.review_skills().result().get(name)) is None:
                raise ToolError(f"There is no folder skills/{name[:70]} with files in it.")
            return whole_text_of(plugin.workspace, name, review)
        case ["accept", name, code]:
            try:
                plugin.accept_skill(name, code).result()
            except ValueError as refusal:
                raise ToolError(f"{refusal} Read it again with /skills show {name[:70]}") from None
            problems = [each for each in offered_skills.refresh().problems if each.startswith(f"skills/{name}: ")]
            return "\n".join([f"Accepted {name}.", *(f"Not usable: {problem}" for problem in problems)])
    raise ToolError("Send /skills by itself, or /skills show NAME.")


def _instructions(name: str) -> str:
    found = _find(name)
    return skill_folder.instructions_of(found, offered_skills.reviews[found.folder_name])


def _find(name: str) -> InstalledSkill:
    for offered, found in offered_skills.refresh().skills.items():
        if name in (offered, found.skill.name):
            return found
    raise ToolError(f"there is no usable skill named {name!r}; skill_list tells which there are")


def _look() -> None:
    offered_skills.refresh(is_asked_for=False)


def _watch_until_idle() -> None:
    while True:
        time.sleep(_LOOK_EVERY_S)
        with suppress(KernelError):
            _look()


if any(skill_folder.scan()):
    plugin.task(every_s=_LOOK_EVERY_S)(_look)
else:  # a task would keep the process up; this does so only once it has registered a skill
    threading.Thread(target=_watch_until_idle, daemon=True).start()
