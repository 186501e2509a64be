"""People's reminders and scheduled tasks, as the routes reach them in the `cron` back end."""

from dataclasses import dataclass
from typing import TypeVar

from msgspec import to_builtins

from wakeful_common.errors import NotFoundError, UnavailableError
from wakeful_common.messages import Empty, Job, JobRequest
from wakeful_kernel.extensions.backends import Backends
from wakeful_kernel.extensions.registry import PluginError, Registry
from wakeful_protocol.framing import Loose
from wakeful_protocol.offers import BackendOffer
from wakeful_sdk import Sender

_Result = TypeVar("_Result")


@dataclass(frozen=True)
class Jobs:
    """Lists, cancels and resumes jobs. The owner reaches everyone's, and a guest their own."""

    registry: Registry
    backends: Backends

    async def listing(self, asker: Sender) -> list[Job]:
        if not any(each.offer.job == "cron" for each in self.registry.held(BackendOffer)):
            return []
        return [job for job in await self._call("all_jobs", list[Job]) if asker.user in (None, job.user)]

    async def cancel(self, request: JobRequest) -> Empty:
        job = await self._find(request)
        await self._call("cancel", Loose, sender=Sender(job.user, job.group), id=job.id)
        return Empty()

    async def resume(self, request: JobRequest) -> Empty:
        await self._call("resume", Loose, id=(await self._find(request)).id)
        return Empty()

    async def _find(self, request: JobRequest) -> Job:
        if job := next((each for each in await self.listing(request.asker) if each.id == request.id), None):
            return job
        raise NotFoundError(f"There is no job with the id {request.id[:70]!r}.")

    async def _call(self, method: str, result: type[_Result], **arguments: object) -> _Result:
        loose = {name: Loose(to_builtins(value)) for name, value in arguments.items()}
        try:
            return await self.backends.call("cron", "main", method, loose, result, None)
        except PluginError as error:
            raise UnavailableError(f"Jobs cannot be reached: {error}.") from None
