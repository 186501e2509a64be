"""Hands runs to the kernel, and follows them. Only this changes a stored job.

A run is stored before it is sent, and is sent until the kernel has accepted it. Its id makes a repeat harmless.
"""

import asyncio
import time
from collections import Counter
from contextlib import suppress
from datetime import tzinfo

from msgspec.structs import replace

from wakeful_sdk import KernelError, Plugin

from .jobs import Job, Run, advanced, planned
from .store import Store

JOB_KEY = "cron_job"  # in the payload of a job's input

# Timers stand still while a machine is suspended, and know nothing of a stepped clock, so no sleep is long.
_LONGEST_SLEEP_S = 15
_FOLLOWING_SLEEP_S = 2
_FINISHED_KEPT_S = 7 * 86_400
_FINISHED_KEPT_PER_PERSON = 10


class Runner:
    """Submits the jobs that are due, and records how each run ends."""

    def __init__(self, plugin: Plugin, store: Store) -> None:
        self._plugin, self._store, self._woken = plugin, store, asyncio.Event()
        self._changing = asyncio.Lock()

    def wake(self) -> None:
        self._woken.set()

    async def tend_and_sleep(self) -> None:
        self._woken.clear()
        async with self._changing:
            if jobs := self._store.all():
                household = await self._plugin.time_zone()
                jobs = [await self._tended(job, household) for job in jobs]
                self._drop_finished(jobs)
        with suppress(TimeoutError):
            async with asyncio.timeout(min([_LONGEST_SLEEP_S, *map(_quiet_for_s, jobs)])):
                await self._woken.wait()

    async def pause_those_of(self, user: str, cause: str) -> None:
        async with self._changing:
            for job in self._store.of(user):
                if job.due_at is not None or (job.last_run and job.last_run.status == "starting"):
                    self._store.update(replace(job, paused_because=cause))

    async def resume(self, job_id: str) -> None:
        """A recurring job goes on from its next time. One whose only time has passed runs late."""
        async with self._changing:
            household = await self._plugin.time_zone()
            for job in [each for each in self._store.all() if each.id == job_id and each.paused_because]:
                resumed = replace(job, paused_because=None)
                self._store.update(planned(resumed, time.time(), household) if job.timing.cron else resumed)
        self.wake()

    async def followed(self, job: Job) -> Job:
        """With the kernel's latest word on its last run."""
        run = job.last_run
        if not (run and run.message_id) or run.is_settled:
            return job
        try:
            latest = await self._plugin.status_of(run.message_id)
        except ValueError:
            run = replace(run, status="unknown" if run.is_open else run.status, delivery="unknown")
        else:
            run = replace(run, status=latest.status, error=latest.error, delivery=latest.delivery)
        return replace(job, last_run=run)

    async def _tended(self, stored: Job, household: tzinfo) -> Job:
        job = await self.followed(stored)
        if (run := job.last_run) and run.status == "failed" and not run.is_failure_told:
            job = await self._with_failure_told(job, run)
        job = self._saved(advanced(job, time.time(), household), stored)
        if (run := job.last_run) and run.status == "starting" and not job.paused_because and self._store.has(job.id):
            job = self._saved(await self._started(job, run), job)
        return job

    def _saved(self, job: Job, stored: Job) -> Job:
        if job != stored:
            self._store.update(job)
        return job

    async def _started(self, job: Job, run: Run) -> Job:
        try:
            if run.answer:
                sent = self._plugin.inject(run.text, id=run.id, mandate=job.mandate, answer=run.answer, priority=1)
            else:
                sent = self._plugin.inject(run.text, id=run.id, mandate=job.mandate, payload={JOB_KEY: job.id})
            return replace(job, last_run=replace(run, message_id=await sent, status="queued", error=None))
        except (PermissionError, ValueError) as refusal:
            run = replace(run, status="failed", error=str(refusal), delivery="failed", is_failure_told=True)
            return replace(job, last_run=run, paused_because=str(refusal))
        except KernelError as error:  # such as a full queue, which passes
            return replace(job, last_run=replace(run, error=str(error)))

    async def _with_failure_told(self, job: Job, run: Run) -> Job:
        """The kernel sends the bare error, which means little to someone who has not just asked for anything."""
        outlook = "It will run again at its next time." if job.timing.cron else "It will not be tried again."
        try:
            await self._plugin.inject(
                f"[Scheduled {job.kind} {job.id} failed]",
                id=f"{run.id}-failed",
                mandate=job.mandate,
                answer=f'The scheduled {job.kind} "{job.text[:200]}" failed. {outlook}',
            )
        except KernelError:
            return job
        except (PermissionError, ValueError) as refusal:
            job = replace(job, paused_because=str(refusal))
        return replace(job, last_run=replace(run, is_failure_told=True))

    def _drop_finished(self, jobs: list[Job]) -> None:
        counts: Counter[str | None] = Counter()
        finished = [(job.last_run.due_at, job) for job in jobs if job.is_finished and job.last_run]
        for due_at, job in sorted(finished, key=lambda pair: pair[0], reverse=True):
            counts[person := job.mandate.sender.user] += 1
            if counts[person] > _FINISHED_KEPT_PER_PERSON or time.time() - due_at > _FINISHED_KEPT_S:
                self._store.remove(job.id)


def _quiet_for_s(job: Job) -> float:
    limit_s = _FOLLOWING_SLEEP_S if job.last_run and job.last_run.is_open else _LONGEST_SLEEP_S
    return limit_s if job.paused_because or job.due_at is None else min(limit_s, job.due_at - time.time())
