"""The gateway's end: a route whose work is done in an adapter's process, which is killed if it stops answering."""

import asyncio
import itertools
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import aiohttp
import msgspec

from wakeful_common.errors import WakefulError
from wakeful_common.messages import ModelInfo, ModelReply, ModelRequest
from wakeful_common.tasks import Background
from wakeful_gateway.call.routing import RouteSpec
from wakeful_gateway.isolation.wire import Job, JobFailure, JobUpdate, WorkerSetup, framed, receive
from wakeful_gateway.reply.stream import OnText, OnWaste

_Result = TypeVar("_Result")

STUCK_AFTER_S = 4
_START_LIMIT_S = 30
_IDLE_S = 60
_PASSED_VARIABLES = ("PATH", "PYTHONPATH", "SSL_CERT_FILE", "SSL_CERT_DIR", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")


class AdapterProcess:
    """The child process of one dropped-in adapter, which starts for the first job and ends when idle."""

    def __init__(self, setup: WorkerSetup, tasks: Background) -> None:
        self._setup, self._tasks = setup, tasks
        self._ids = itertools.count()
        self._jobs: dict[int, asyncio.Queue[JobUpdate]] = {}
        self._starting = asyncio.Lock()
        self._stdin: asyncio.StreamWriter | None = None

    async def do(
        self, job: Job, result: type[_Result], on_text: OnText | None = None, on_waste: OnWaste | None = None
    ) -> _Result:
        async with self._starting:
            stdin = self._stdin or await self._start()
        job.id = next(self._ids)
        inbox = self._jobs[job.id] = asyncio.Queue()
        try:
            _send(stdin, job)
            while (update := await inbox.get()).text is not None or update.waste:
                if on_text and update.text:
                    await on_text(update.text)
                if on_waste and update.waste:
                    on_waste(update.waste)
        except BaseException:
            _send(stdin, Job(job.id, "cancel"))
            raise
        finally:
            del self._jobs[job.id]
        if update.failure:
            raise update.failure.error()
        try:
            return msgspec.json.decode(update.result, type=result)
        except (ValueError, RecursionError) as error:  # what a script marks with raw_json is first read here
            raise WakefulError(f"the adapter {self._setup.name} gave a wrong result: {error}") from None

    async def _start(self) -> asyncio.StreamWriter:
        try:
            process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-m", "wakeful_gateway.isolation.worker"),
                env={name: value for name, value in os.environ.items() if name.upper() in _PASSED_VARIABLES},
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                start_new_session=True,
            )
        except OSError as error:
            raise WakefulError(f"the adapter {self._setup.name} could not start: {error}") from None
        assert process.stdin
        _send(process.stdin, self._setup)
        self._stdin = process.stdin
        self._tasks.spawn(self._listen(process))
        return process.stdin

    async def _listen(self, process: asyncio.subprocess.Process) -> None:
        assert process.stdout
        clock, limit_s, cause = asyncio.get_running_loop().time, _START_LIMIT_S, "its process ended"
        used_at = clock()
        try:
            while self._jobs or clock() - used_at < _IDLE_S:
                async with asyncio.timeout(limit_s):
                    update = await receive(process.stdout, JobUpdate)
                limit_s, used_at = STUCK_AFTER_S, clock() if self._jobs else used_at
                if update.id in self._jobs:
                    self._jobs[update.id].put_nowait(update)
        except TimeoutError:
            cause = f"it was stuck for {limit_s} s, probably in a pattern match, and was killed"
        except (EOFError, ValueError):
            pass
        finally:
            self._stdin = None
            with suppress(ProcessLookupError):
                process.kill()
            for inbox in self._jobs.values():
                inbox.put_nowait(
                    JobUpdate(failure=JobFailure("failed", f"the adapter {self._setup.name} failed: {cause}"))
                )


def _send(stdin: asyncio.StreamWriter, message: WorkerSetup | Job) -> None:
    if not stdin.is_closing():
        stdin.write(framed(message))


class RemoteRoute:
    """Sends one model's requests as jobs to an adapter's process."""

    def __init__(self, process: AdapterProcess, spec: RouteSpec, secrets: Callable[[], list[str]]) -> None:
        self._process, self._spec, self._secrets = process, spec, secrets

    async def complete(
        self, session: aiohttp.ClientSession, request: ModelRequest, on_text: OnText, on_waste: OnWaste
    ) -> ModelReply:
        job = Job(0, "complete", self._spec, request, self._secrets())
        return await self._process.do(job, ModelReply, on_text, on_waste)

    async def models(self, session: aiohttp.ClientSession) -> list[ModelInfo]:
        return await self._process.do(Job(0, "models", self._spec), list[ModelInfo])

    async def window(self, session: aiohttp.ClientSession) -> int | None:
        with suppress(WakefulError):
            return cast(int | None, await self._process.do(Job(0, "window", self._spec), cast(Any, int | None)))
        return None
