"""The tools, which work with any `cron` back end, and the built-in one."""

import secrets
import time
from datetime import datetime
from typing import Annotated, Any

from msgspec import Meta, Struct, json, structs

from wakeful_sdk import KernelError, Mandate, Plugin, Sender, ToolContext, ToolError, Untrusted

from .jobs import Job, Kind, advanced, planned
from .listing import described
from .runner import JOB_KEY, Runner
from .store import Store
from .timing import named_zone, read_timing
from .when import FORMS, read_when, split_zone

_TEXT_LIMIT_CHARS = 2000
_WHEN = Meta(
    max_length=1000,
    description='The time in the user\'s own words, in English, such as "in 20 minutes", "at 5pm", "tomorrow at 7:00" '
    'or "every Friday at 4pm". A date, a cron expression and a zone name also work',
    extra_json_schema={"x-required": True},
)
# A program may give the back end's own arguments instead. A model is shown only `when`, as required.
_BEHIND_WHEN = Meta(extra_json_schema={"deprecated": True})

plugin = Plugin("cron")


class Settings(Struct):
    jobs_per_person: Annotated[int, Meta(ge=1, le=1000, description="How many jobs one person may have waiting")] = 50
    shortest_interval_minutes: Annotated[int, Meta(ge=1, le=1440, description="Between two runs of a job")] = 5


settings = plugin.settings(Settings)
store = Store(plugin.data_dir)
runner = Runner(plugin, store)


@plugin.tool(
    title="Schedule a reminder or a task",
    effect="undoable",
    effect_when={"kind=task": "shapes"},
    guests=True,
    quick=True,
    no_memory=True,
)
async def cron_add(
    *,
    when: Annotated[str, _WHEN] = "",  # first, or a small model writes the time into the text
    text: Annotated[
        str, Meta(max_length=_TEXT_LIMIT_CHARS, description="What to remind of or do, in full, without the time")
    ],
    context: ToolContext,
    kind: Annotated[Kind, Meta(description="A reminder is sent as it is. A task is carried out by you")] = "reminder",
    at: Annotated[str, _BEHIND_WHEN] | None = None,
    in_minutes: Annotated[float, _BEHIND_WHEN] | None = None,
    cron: Annotated[str, _BEHIND_WHEN] | None = None,
    time_zone: Annotated[str, _BEHIND_WHEN] | None = None,
) -> Any:
    """Set a reminder, timer or alarm, or schedule a task, once or recurring."""
    if not text.strip():
        raise ToolError("the text is blank")
    timing = {"at": at, "in_minutes": in_minutes, "cron": cron}
    if bool(when.strip()) == any(timing.values()):
        raise ToolError(f"give the time in `when` alone, like {FORMS}")
    if when.strip():
        when, named = split_zone(when)
        time_zone = named or time_zone
        now = datetime.now(named_zone(time_zone) if time_zone else await plugin.time_zone())
        timing = dict.fromkeys(timing) | read_when(when, now)
    if JOB_KEY in context.extra and (timing["cron"] or kind == "task"):
        raise ToolError("this is a scheduled task that is running now: carry it out, and do not schedule it again")
    return await _call(
        "add", mandate=await plugin.mandate(), kind=kind, text=text.strip(), time_zone=time_zone, **timing
    )


@plugin.tool(title="List reminders and scheduled tasks", guests=True, no_memory=True, read_only=True, parallel=True)
async def cron_list(context: ToolContext) -> Any:
    """List reminders, timers and scheduled tasks, with when each is next due and how its last run went."""
    jobs = await _call("jobs", sender=context.sender)
    if isinstance(jobs, list) and any(isinstance(job, dict) and job.get("untrusted") for job in jobs):
        return Untrusted(json.encode(jobs).decode())
    return jobs or "Nothing is scheduled in this conversation."


@plugin.tool(title="Cancel a reminder or a scheduled task", effect="shapes", guests=True, no_memory=True)
async def cron_cancel(id: Annotated[str, Meta(description="From cron_list")], context: ToolContext) -> str:
    """Cancel or delete a reminder, a timer or a scheduled task."""
    await _call("cancel", sender=context.sender, id=id.strip())
    return "Cancelled."


async def _call(method: str, **arguments: object) -> Any:
    try:
        return await plugin.call_backend("cron", method, **arguments)
    except KernelError as error:
        raise ToolError(str(error)) from None


@plugin.backend("cron", "scheduler")
class Scheduler:
    async def add(
        self,
        mandate: Mandate,
        kind: Kind,
        text: str,
        at: str | None = None,
        in_minutes: float | None = None,
        cron: str | None = None,
        time_zone: str | None = None,
    ) -> dict[str, object]:
        household, now, interval = await plugin.time_zone(), time.time(), settings.shortest_interval_minutes
        timing = read_timing(now, household, interval, at=at, in_minutes=in_minutes, cron=cron, time_zone=time_zone)
        theirs = [job for job in store.all() if job.mandate.sender.user == mandate.sender.user and not job.is_finished]
        if len(theirs) >= settings.jobs_per_person:
            raise ToolError(f"one person may have {settings.jobs_per_person} jobs at a time; cancel one first")
        job = Job(id=secrets.token_hex(4), kind=kind, text=text, timing=timing, mandate=mandate, created_at=now)
        store.add(job := planned(job, now, household))
        runner.wake()
        return described(job, household)

    async def jobs(self, sender: Sender) -> list[dict[str, object]]:
        household = await plugin.time_zone()
        seen = [await runner.followed(job) for job in store.all() if job.is_seen_by(sender)]
        runner.wake()  # so that the store catches up with what is shown
        return [described(advanced(job, time.time(), household), household) for job in seen]

    async def cancel(self, sender: Sender, id: str) -> None:
        job = next((job for job in store.all() if job.id == id and job.is_seen_by(sender)), None)
        if job is None:
            raise ToolError(f"this conversation has no job {id[:40]!r}; cron_list gives the ids")
        if not sender.is_owner and sender != job.mandate.sender:
            raise ToolError("only the person who made this job, or the owner, can cancel it")
        store.remove(id)

    async def all_jobs(self) -> list[dict[str, object]]:
        household = await plugin.time_zone()
        return [described(job, household) | structs.asdict(job.mandate.sender) for job in store.all()]

    async def resume(self, id: str) -> None:
        await runner.resume(id)


@plugin.on_person_revoked
async def pause_jobs(user: str) -> None:
    await runner.pause_those_of(user, "their sign-in was revoked")


@plugin.on_person_export
async def export_jobs(user: str) -> object:
    household = await plugin.time_zone()
    return [described(job, household) for job in store.of(user)] or None


@plugin.on_person_removed
def erase_jobs(user: str) -> None:
    for job in store.of(user):
        store.remove(job.id)


# A round at a time, so that the plugin's error clears after the first good one.
plugin.task(every_s=0.05)(runner.tend_and_sleep)
