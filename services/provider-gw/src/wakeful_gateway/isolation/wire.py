"""What the gateway and an adapter's process say to each other: JSON, each message after its length."""

import asyncio
from typing import Literal, TypeVar

import msgspec
from msgspec import Struct

from wakeful_common.errors import WakefulError, error_from
from wakeful_common.messages import ModelRequest, Usage
from wakeful_gateway.attempt import AttemptError, Kind, TooLongError
from wakeful_gateway.call.routing import RouteSpec

_Message = TypeVar("_Message")

BEAT_EVERY_S = 0.5


class WorkerSetup(Struct):
    name: str
    source: str
    silence_limit_s: float


class Job(Struct):
    id: int
    action: Literal["check", "complete", "models", "window", "cancel"]
    spec: RouteSpec | None = None
    request: ModelRequest | None = None
    secrets: list[str] = []


class JobFailure(Struct):
    kind: str
    message: str
    retry_after_s: float | None = None
    window_tokens: int | None = None
    attempt_kind: Kind = "final"
    reason: str | None = None

    @classmethod
    def of(cls, error: WakefulError) -> "JobFailure":
        if isinstance(error, TooLongError):
            return cls("too_long", str(error), window_tokens=error.window_tokens)
        if isinstance(error, AttemptError):
            return cls("attempt", str(error), error.retry_after_s, attempt_kind=error.kind, reason=error.reason)
        return cls(error.code, str(error))

    def error(self) -> WakefulError:
        if self.kind == "too_long":
            return TooLongError(self.message, self.window_tokens)
        if self.kind == "attempt":
            return AttemptError(self.message, self.retry_after_s, self.attempt_kind, self.reason)
        return error_from(self.kind, self.message)


class JobUpdate(Struct):
    """A job's text, the usage of a reply that failed, its result in JSON, or its failure. With no `id`, a beat."""

    id: int | None = None
    text: str | None = None
    waste: Usage | None = None
    result: bytes = b"null"
    failure: JobFailure | None = None


def framed(message: WorkerSetup | Job | JobUpdate) -> bytes:
    data = msgspec.json.encode(message)
    return len(data).to_bytes(4, "little") + data


async def receive(reader: asyncio.StreamReader, kind: type[_Message]) -> _Message:
    """Raises EOFError once the other side has gone."""
    length = int.from_bytes(await reader.readexactly(4), "little")
    return msgspec.json.decode(await reader.readexactly(length), type=kind)
