"""The main program of a dropped-in adapter's process. As in the gateway, the key is added outside the script."""

import asyncio
import os
import signal
import sys
from functools import cache

import aiohttp
import msgspec

from wakeful_common.errors import WakefulError
from wakeful_gateway.call.route import Route
from wakeful_gateway.call.routing import RouteSpec, open_session, route_for
from wakeful_gateway.isolation.wire import BEAT_EVERY_S, Job, JobFailure, JobUpdate, WorkerSetup, framed, receive
from wakeful_gateway.scripting.adapter import Adapter

_ORPHAN_LIMIT_S = 30


class _Worker:
    """Runs the jobs that the gateway sends to this process."""

    def __init__(self, setup: WorkerSetup, session: aiohttp.ClientSession) -> None:
        self._session = session
        self._secrets: list[str] = []
        self._jobs: dict[int, asyncio.Task[None]] = {}
        self._adapter = cache(lambda: Adapter(setup.name, setup.source))
        self._route = cache(self._make_route)

    def take(self, job: Job) -> None:
        if job.action == "complete":  # the others bring none, and may come while this one is under way
            self._secrets = job.secrets
        if job.action != "cancel":
            self._jobs[job.id] = asyncio.create_task(self._answer(job))
        elif running := self._jobs.pop(job.id, None):
            running.cancel()

    def _make_route(self, spec: RouteSpec) -> Route:
        return route_for(spec, self._adapter(), lambda: self._secrets)

    async def _answer(self, job: Job) -> None:
        try:
            _tell(JobUpdate(job.id, result=msgspec.json.encode(await self._result_of(job))))
        except Exception as error:
            cause = error if isinstance(error, WakefulError) else WakefulError(f"the adapter failed: {error!r}")
            _tell(JobUpdate(job.id, failure=JobFailure.of(cause)))
        self._jobs.pop(job.id, None)

    async def _result_of(self, job: Job) -> object:
        async def on_text(text: str) -> None:
            _tell(JobUpdate(job.id, text))

        self._adapter()
        route = self._route(job.spec) if job.spec else None
        if route and job.request:
            return await route.complete(
                self._session, job.request, on_text, lambda usage: _tell(JobUpdate(job.id, waste=usage))
            )
        if route and job.action != "check":
            return await (route.models if job.action == "models" else route.window)(self._session)
        return None


def _tell(update: JobUpdate) -> None:
    sys.stdout.buffer.write(framed(update))
    sys.stdout.buffer.flush()


async def _beat() -> None:
    while True:
        signal.alarm(_ORPHAN_LIMIT_S)  # ends this process if it gets stuck after the gateway has gone
        _tell(JobUpdate())
        await asyncio.sleep(BEAT_EVERY_S)


async def _serve() -> None:
    reader = asyncio.StreamReader()
    await asyncio.get_running_loop().connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), sys.stdin)
    setup = await receive(reader, WorkerSetup)
    async with open_session(setup.silence_limit_s) as session, asyncio.TaskGroup() as tasks:
        tasks.create_task(_beat())
        worker = _Worker(setup, session)
        while True:
            worker.take(await receive(reader, Job))


if __name__ == "__main__":
    try:
        asyncio.run(_serve())
    except* (EOFError, BrokenPipeError):  # the gateway has gone
        os._exit(0)
