"""The bus over core NATS.

Each end of a call has a mailbox, a subject of its own. The caller sends ALIVE to the endpoint's queue group, and the
replica that gets it answers ALIVE from its mailbox. Only then does the request's BODY go there. So all of a large
request reaches one replica, and one that wakes from a pause runs nothing that was given up meanwhile. The replica sends
ITEMs, an ALIVE every second, and at last the reply's BODY.

A caller gives up on a silent replica. A replica gives up when NATS reports that nobody has the caller's mailbox, or
when the caller's process answers a packet that it no longer waits for with a CANCEL.
"""

import asyncio
import itertools
import logging
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress

import nats.errors
from nats.aio.client import Client
from nats.aio.msg import Msg

from wakeful_common.bus import Responder, Send, Transport
from wakeful_common.bus.link import Joiner, Kind, Splitter
from wakeful_common.errors import UnavailableError
from wakeful_common.settings import address_of
from wakeful_common.tasks import background

_log = logging.getLogger(__name__)

_ALIVE_EVERY_S = 1
_SILENCE_LIMIT_S = 5
_CONNECT_TIMEOUT_S = 3
_UNFINISHED_LIMIT = 16  # events of several packets. One whose last was lost would stay for good.


class _Mailbox:
    """One end of one call."""

    def __init__(self, client: Client, address: str, peer: str) -> None:
        self.address, self.peer = address, peer
        self.inbox: asyncio.Queue[Msg] = asyncio.Queue()
        self._splitter = Splitter(client.max_payload)
        self._client = client
        self._joiner = Joiner()
        self._sending = asyncio.Lock()

    async def greet(self) -> None:
        try:
            await self.send_frame(Kind.ALIVE)
            await self.receive()
        except ConnectionError as error:
            raise ConnectionRefusedError(str(error)) from None

    async def send_frame(self, kind: Kind, data: bytes = b"") -> None:
        async with self._sending:  # an ALIVE must not land among the packets of another frame
            for packet in self._splitter.packets(kind, data):
                await _publish(self._client, self.peer, packet, self.address)

    async def receive(self, timeout_s: float | None = _SILENCE_LIMIT_S) -> tuple[Kind, bytes]:
        while True:
            try:
                async with asyncio.timeout(timeout_s):
                    message = await self.inbox.get()
            except TimeoutError:
                raise ConnectionError("it stopped answering") from None
            if not message.reply:  # a CANCEL, or NATS's own notice that nobody listens
                raise ConnectionError("it stopped before it had answered" if message.data else "it is not running")
            self.peer = message.reply
            if frame := self._joiner.add(message.data):
                return frame


class _NatsTransport:
    """Carries calls and events over one NATS connection."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self.mailbox_prefix = f"_INBOX.{uuid.uuid4().hex}"
        self._mailboxes: dict[str, _Mailbox] = {}
        self._numbers = itertools.count()

    async def sort_mail(self, message: Msg) -> None:
        if mailbox := self._mailboxes.get(message.subject):
            mailbox.inbox.put_nowait(message)
        elif message.reply:
            await self._cancel(message.reply)

    async def call(self, subject: str, request: bytes, on_item: Send) -> bytes:
        with self._mailbox(subject) as mailbox:
            try:
                await mailbox.greet()
                await mailbox.send_frame(Kind.BODY, request)
                while (frame := await mailbox.receive())[0] is not Kind.BODY:
                    if frame[0] is Kind.ITEM:
                        await on_item(frame[1])
                return frame[1]
            except BaseException:
                if mailbox.peer != subject:
                    await self._cancel(mailbox.peer)
                raise

    @asynccontextmanager
    async def serve(self, subject: str, responder: Responder) -> AsyncIterator[None]:
        async with background() as calls:

            async def on_request(message: Msg) -> None:
                calls.spawn(self._respond(message, responder))  # nats-py runs callbacks one at a time

            async with self._subscription(subject, on_request, queue="replicas"):
                yield

    async def _respond(self, first: Msg, responder: Responder) -> None:
        with self._mailbox(first.reply) as mailbox:
            mailbox.inbox.put_nowait(first)
            try:
                await mailbox.greet()
                _, request = await mailbox.receive()
                async with background() as helpers:
                    helpers.spawn(mailbox.receive(timeout_s=None))  # raises when the caller cancels or dies
                    helpers.spawn(self._stay_alive(mailbox))
                    reply = await responder(request, lambda item: self._send_item(mailbox, item))
                    await mailbox.send_frame(Kind.BODY, reply)
            except ConnectionError:
                pass  # the caller is gone, or will give up on the silence
            except asyncio.CancelledError:
                await self._cancel(mailbox.peer)
                raise
            except Exception as error:
                _log.warning("Dropped a message on %s that is not in the bus's format: %r", first.subject, error)

    async def _send_item(self, mailbox: _Mailbox, item: bytes) -> None:
        with suppress(ConnectionError):  # not the handler's problem: the next ALIVE ends the call
            await mailbox.send_frame(Kind.ITEM, item)

    async def _stay_alive(self, mailbox: _Mailbox) -> None:
        while True:
            await asyncio.sleep(_ALIVE_EVERY_S)
            await mailbox.send_frame(Kind.ALIVE)

    async def publish(self, subject: str, event: bytes) -> None:
        source = self._new_address()  # lets listeners tell apart the packets of events that overlap
        with suppress(ConnectionError):
            for packet in Splitter(self._client.max_payload).packets(Kind.BODY, event):
                await _publish(self._client, subject, packet, f"{source}.event")

    @asynccontextmanager
    async def subscribe(self, subject: str, listener: Callable[[bytes], None]) -> AsyncIterator[None]:
        unfinished: dict[str, Joiner] = {}

        async def on_packet(message: Msg) -> None:
            joiner = unfinished.pop(message.reply, None) or Joiner()
            with suppress(ConnectionError):
                if frame := joiner.add(message.data):
                    listener(frame[1])
                else:
                    unfinished[message.reply] = joiner
                    if len(unfinished) > _UNFINISHED_LIMIT:
                        del unfinished[next(iter(unfinished))]

        async with self._subscription(subject, on_packet):
            yield

    @asynccontextmanager
    async def _subscription(
        self, subject: str, callback: Callable[[Msg], Awaitable[None]], queue: str = ""
    ) -> AsyncIterator[None]:
        subscription = await self._client.subscribe(subject, queue, callback)
        try:
            await self._round_trip()
            yield
        finally:
            with suppress(nats.errors.Error, OSError):
                await subscription.unsubscribe()

    async def _round_trip(self) -> None:
        """Returns once the server has acted on all that was sent. Client.flush() can overtake buffered commands."""
        with self._mailbox("") as mailbox:
            mailbox.peer = mailbox.address
            try:
                await mailbox.greet()
            except ConnectionError as error:
                raise UnavailableError(f"NATS cannot be used: {error}.") from None

    @contextmanager
    def _mailbox(self, peer: str) -> Iterator[_Mailbox]:
        address = self._new_address()
        try:
            yield self._mailboxes.setdefault(address, _Mailbox(self._client, address, peer))
        finally:
            del self._mailboxes[address]

    def _new_address(self) -> str:
        return f"{self.mailbox_prefix}.{next(self._numbers)}"

    async def _cancel(self, address: str) -> None:
        with suppress(ConnectionError):
            await _publish(self._client, address, b"cancel", reply="")


async def _publish(client: Client, subject: str, packet: bytes, reply: str) -> None:
    # nats-py would buffer this until it reconnects, and a request that was reported as failed would then run.
    if not client.is_connected:
        raise ConnectionError("NATS cannot be reached")
    try:
        await client.publish(subject, packet, reply)
    except nats.errors.Error as error:
        raise ConnectionError(str(error)) from None
    # publish() swallows a cancellation that comes while it waits for a full buffer to drain.
    if (task := asyncio.current_task()) and task.cancelling() and reply:
        raise asyncio.CancelledError


@asynccontextmanager
async def connect_nats(url: str) -> AsyncIterator[Transport]:
    address, client = address_of(url), Client()
    last_error: Exception | None = None

    async def on_error(error: Exception) -> None:
        nonlocal last_error
        last_error = error
        if client.is_connected:  # such as dropped messages, which are told nowhere else
            _log.warning("NATS at %s: %s", address, error)

    async def on_lost() -> None:
        if not client.is_closed:
            _log.warning("Lost NATS at %s. Reconnecting until it is back.", address)

    async def on_back() -> None:
        _log.info("NATS at %s is back.", address)

    try:
        async with asyncio.timeout(_CONNECT_TIMEOUT_S):
            await client.connect(
                url,
                error_cb=on_error,
                disconnected_cb=on_lost,
                reconnected_cb=on_back,
                max_reconnect_attempts=-1,
                reconnect_time_wait=0.5,  # type: ignore[arg-type]
                ping_interval=10,
            )
    except (OSError, nats.errors.Error) as error:
        raise UnavailableError(f"NATS at {address} cannot be used: {last_error or error}") from None
    try:
        transport = _NatsTransport(client)
        await client.subscribe(f"{transport.mailbox_prefix}.*", cb=transport.sort_mail)
        yield transport
    finally:
        with suppress(OSError, RuntimeError, nats.errors.Error):
            await client.close()
