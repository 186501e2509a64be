"""A job as the model is shown it."""

from datetime import tzinfo

from .jobs import Job, Run
from .timing import spelled


def described(job: Job, household: tzinfo) -> dict[str, object]:
    zone, creator = job.timing.zone(household), job.mandate.sender
    return _without_blanks(
        id=job.id,
        kind=job.kind,
        text=job.text,
        untrusted=job.mandate.untrusted,
        by=creator.group and (creator.user or "the owner"),
        cron=job.timing.cron,
        state="paused" if job.paused_because else "finished" if job.is_finished else "active",
        paused_because=job.paused_because,
        next=job.due_at and not job.paused_because and spelled(job.due_at, zone),
        last_run=job.last_run and _described_run(job.last_run, zone),
        times_skipped=job.times_skipped,
    )


def _described_run(run: Run, zone: tzinfo) -> dict[str, object]:
    return _without_blanks(due=spelled(run.due_at, zone), status=run.status, error=run.error, delivery=run.delivery)


def _without_blanks(**fields: object) -> dict[str, object]:
    return {name: value for name, value in fields.items() if value}
