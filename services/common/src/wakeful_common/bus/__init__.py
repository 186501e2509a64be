"""Typed calls and events between services, over a transport that moves bytes.

A call has one request, any number of streamed items, and one reply or error. Cancelling the caller cancels the
handler. The bus is never the record: what must survive is in the journal.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Generic, Never, Protocol, TypeVar

import msgspec
from msgspec import Raw, Struct
from opentelemetry.trace import SpanKind

from wakeful_common.errors import NoAnswerError, TooLargeError, UnreachedError, WakefulError, error_from, lack_behind
from wakeful_common.limits import BUS_BODY_LIMIT_BYTES
from wakeful_common.telemetry import TraceContext, current_trace, span

_log = logging.getLogger(__name__)

_Request = TypeVar("_Request")
_Item = TypeVar("_Item")
_Reply = TypeVar("_Reply")

_SUBJECT_PREFIX = "wakeful.v1"
Send = Callable[[bytes], Awaitable[None]]
Responder = Callable[[bytes, Send], Awaitable[bytes]]


@dataclass(frozen=True)
class StreamEndpoint(Generic[_Request, _Item, _Reply]):
    """The name and types of a call that streams items before its reply."""

    service: str
    method: str
    request: type[_Request]
    item: type[_Item]
    reply: type[_Reply]

    @property
    def subject(self) -> str:
        return f"{_SUBJECT_PREFIX}.{self.service}.{self.method}"


class Endpoint(StreamEndpoint[_Request, Never, _Reply]):
    """A call that streams nothing."""

    def __init__(self, service: str, method: str, request: type[_Request], reply: type[_Reply]) -> None:
        super().__init__(service, method, request, Never, reply)  # type: ignore[arg-type]


@dataclass(frozen=True)
class Topic(Generic[_Item]):
    """The name and type of an event that any service can subscribe to."""

    name: str
    event: type[_Item]

    @property
    def subject(self) -> str:
        return f"{_SUBJECT_PREFIX}.topics.{self.name}"


class Transport(Protocol):
    """What the bus needs from whatever carries its bytes."""

    async def call(self, subject: str, request: bytes, on_item: Send) -> bytes:
        """Raises ConnectionRefusedError if no responder got the request, and ConnectionError if one may have."""

    def serve(self, subject: str, responder: Responder) -> AbstractAsyncContextManager[None]:
        """Leaving the block ends the calls under way."""

    async def publish(self, subject: str, event: bytes) -> None: ...

    def subscribe(self, subject: str, listener: Callable[[bytes], None]) -> AbstractAsyncContextManager[None]: ...


class Empty(Struct):
    """The body of a call that has nothing to say."""


class _Question(Struct):
    trace: TraceContext
    request: Raw


class _Answer(Struct, omit_defaults=True):
    reply: Raw = Raw()
    error: tuple[str, str] | None = None


async def _ignore(_: object) -> None:
    pass


class Bus:
    """Encodes typed calls and events, and sends them over a transport."""

    def __init__(self, transport: Transport) -> None:
        self.transport = transport

    async def call(self, endpoint: Endpoint[_Request, _Reply], request: _Request, timeout_s: float = 10) -> _Reply:
        try:
            async with asyncio.timeout(timeout_s):
                return await self.stream(endpoint, request)
        except TimeoutError:
            raise NoAnswerError(f"The {endpoint.service} service did not answer in {timeout_s:g} s.") from None

    async def stream(
        self,
        endpoint: StreamEndpoint[_Request, _Item, _Reply],
        request: _Request,
        on_item: Callable[[_Item], Awaitable[None]] = _ignore,
    ) -> _Reply:
        """Lasts as long as the handler lives. Raises UnavailableError if nobody serves it, or the server dies."""
        with span(f"call {endpoint.service}.{endpoint.method}", kind=SpanKind.CLIENT):
            question = _encode({"trace": current_trace(), "request": request})
            try:
                data = await self.transport.call(
                    endpoint.subject, question, lambda item: on_item(msgspec.json.decode(item, type=endpoint.item))
                )
            except ConnectionError as error:
                kind = UnreachedError if isinstance(error, ConnectionRefusedError) else NoAnswerError
                raise kind(f"The {endpoint.service} service is unavailable: {error}.") from None
            answer = msgspec.json.decode(data, type=_Answer)
            if answer.error:
                raise error_from(*answer.error)
            return msgspec.json.decode(answer.reply, type=endpoint.reply)

    def serve(
        self, endpoint: Endpoint[_Request, _Reply], handler: Callable[[_Request], Awaitable[_Reply]]
    ) -> AbstractAsyncContextManager[None]:
        return self.serve_stream(endpoint, lambda request, _: handler(request))

    def serve_stream(
        self,
        endpoint: StreamEndpoint[_Request, _Item, _Reply],
        handler: Callable[[_Request, Callable[[_Item], Awaitable[None]]], Awaitable[_Reply]],
    ) -> AbstractAsyncContextManager[None]:
        """Serve calls side by side while the block lasts. Replicas of an endpoint share its calls."""
        name = f"{endpoint.service}.{endpoint.method}"

        async def answer(data: bytes, send: Send) -> bytes:
            try:
                question = msgspec.json.decode(data, type=_Question)
                with span(f"serve {name}", parent=question.trace, kind=SpanKind.SERVER):
                    request = msgspec.json.decode(question.request, type=endpoint.request)
                    return _encode({"reply": await handler(request, lambda item: send(_encode(item)))})
            except WakefulError as error:
                return _encode(_Answer(error=(error.code, str(error))))
            except Exception as error:
                if lack := lack_behind(error):
                    return _encode(_Answer(error=(lack.code, str(lack))))
                _log.exception("%s failed", name)
                return _encode(_Answer(error=(WakefulError.code, f"{name} hit a bug. The service's log has details.")))

        return self.transport.serve(endpoint.subject, answer)

    async def publish(self, topic: Topic[_Item], event: _Item) -> None:
        """Tell whoever is listening now. Nothing is stored, and an outage loses the event."""
        await self.transport.publish(topic.subject, _encode(event))

    def subscribe(self, topic: Topic[_Item], listener: Callable[[_Item], None]) -> AbstractAsyncContextManager[None]:
        def deliver(data: bytes) -> None:
            try:
                listener(msgspec.json.decode(data, type=topic.event))
            except Exception:
                _log.exception("a listener to %s failed", topic.name)

        return self.transport.subscribe(topic.subject, deliver)


def _encode(value: object) -> bytes:
    data = msgspec.json.encode(value)
    if len(data) > BUS_BODY_LIMIT_BYTES:
        raise TooLargeError(f"A body of {len(data):,} bytes is over the bus's limit of {BUS_BODY_LIMIT_BYTES:,}.")
    return data
