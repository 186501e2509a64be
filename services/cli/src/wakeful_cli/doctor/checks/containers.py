"""Checks the compose project: each container from outside, and the rest from within, where the token is."""

import asyncio
from contextlib import suppress
from pathlib import Path

import msgspec

from wakeful_cli.doctor.checks.gateways import ANSWER_LIMIT_S
from wakeful_cli.doctor.docker_engine import ProjectContainer, last_words
from wakeful_cli.doctor.findings import CHECK_LIMIT_S, Finding, Report, bounded, fault, ok, together, warning
from wakeful_common.store.damage import restore_advice
from wakeful_common.tasks import in_daemon_thread

_INSIDE_LIMIT_S = 4 * CHECK_LIMIT_S
_NEWEST_BACKUP = ["python", "-c", "from wakeful_common.backups import *; print(kept_backups(Path('/data'))[0])"]
_UP = "`docker compose up -d`"


async def examine_containers(members: list[ProjectContainer]) -> list[Finding]:
    async def examine(member: ProjectContainer) -> list[Finding]:
        check = in_daemon_thread(lambda: [_finding_of(member)])
        return await bounded(f"container {member.name}", check, "Restart the Docker engine.")

    return await together(map(examine, members))


async def examine_from_inside(members: list[ProjectContainer], may_ask: bool) -> Report:
    web = next((each for each in members if each.service == "webui" and each.status == "running"), None)
    if web is None:
        cause = "Models and plugins were not checked, because webui is not running."
        kind = warning if any(each.service == "webui" for each in members) else fault  # or it has a line of its own
        return Report([kind("service webui", cause, f"Mend the containers, run {_UP}, and check again.")])
    command = ["wakeful", "doctor", "--json", *["--ask"] * may_ask]
    try:
        async with asyncio.timeout(_INSIDE_LIMIT_S + ANSWER_LIMIT_S * may_ask):
            result = await in_daemon_thread(lambda: web.container.exec_run(command, stderr=False))
        return msgspec.json.decode(result.output if isinstance(result.output, bytes) else b"", type=Report)
    except (OSError, msgspec.DecodeError):
        fix = "Run `docker compose exec webui wakeful doctor`. After an upgrade, run `docker compose up -d --build`."
        return Report([fault("service webui", "Its container gave no report.", fix)])


async def name_newest_backup(members: list[ProjectContainer], findings: list[Finding]) -> list[Finding]:
    """The container that found damage may not be one that sees the backups."""
    unnamed, newest = restore_advice(None), ""
    keeper = next((each for each in members if each.service == "backups" and each.status == "running"), None)
    if keeper and any(unnamed in each.detail for each in findings):
        with suppress(OSError):
            async with asyncio.timeout(CHECK_LIMIT_S):
                result = await in_daemon_thread(lambda: keeper.container.exec_run(_NEWEST_BACKUP, stderr=False))
            newest = (
                result.output.decode().strip() if result.exit_code == 0 and isinstance(result.output, bytes) else ""
            )
    advice = restore_advice(Path(newest)) if newest else unnamed
    return [msgspec.structs.replace(each, detail=each.detail.replace(unnamed, advice)) for each in findings]


def _finding_of(member: ProjectContainer) -> Finding:
    subject, logs = f"container {member.name}", f"`wakeful logs {member.service}`"
    restarts = f" Restarts so far: {member.restarts}." * bool(member.restarts)
    if member.is_out_of_memory:
        fix = f"Give Docker more memory, or raise the container's limit, then run {_UP}."
        if member.is_sound:
            return warning(subject, f"A process in it was killed for lack of memory.{restarts}", fix)
        return fault(subject, f"It was killed for lack of memory (exit code {member.exit_code}).{restarts}", fix)
    if member.is_sound:
        if member.restarts:
            return warning(subject, f"It runs, but has crashed before.{restarts}", f"Read {logs} for the cause.")
        if member.health == "starting":
            return warning(subject, "It is still starting.", "Check again in a minute.")
        return ok(subject, member.health or ("running" if member.is_active else "done"))
    return _fault_of(member, restarts)


def _fault_of(member: ProjectContainer, restarts: str) -> Finding:
    subject, logs = f"container {member.name}", f"`wakeful logs {member.service}`"
    if member.status == "running":
        cause = f"It fails its health check: {member.health_output or 'no output'}"
        return fault(subject, cause, f"Read {logs}, then run `docker compose restart {member.service}`.")
    if member.status == "paused":
        return fault(subject, "It is paused.", f"Run `docker compose unpause {member.service}`.")
    if member.start_error:
        return fault(subject, f"It could not start: {member.start_error}", f"Correct that, then run {_UP}.")
    if member.status == "created":
        return fault(subject, "It has not been started.", f"Mend the containers that it waits for, then run {_UP}.")
    if member.status == "exited" and member.exit_code == 0:
        return fault(subject, "It is stopped.", f"Run {_UP}.")
    ending = "keeps restarting, last" if member.status == "restarting" else "exited"
    said = f" Its last line: {words}" if (words := last_words(member)) else ""
    cause = f"It {ending} with code {member.exit_code}.{restarts}{said}"
    return fault(subject, cause, f"Mend what {logs} names, then run {_UP}.")
