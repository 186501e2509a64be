"""Plugins' channels: whose each is, the tool that sends to one, and the delivery of the outbox to them."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from wakeful_common.errors import ForbiddenError, InvalidError, NotFoundError, UnavailableError, WakefulError
from wakeful_common.limits import MEDIA_LIMIT_BYTES
from wakeful_common.messages import Delivery, DeliveryReport
from wakeful_common.tasks import Background
from wakeful_common.telemetry import kept_trace, span
from wakeful_kernel.conversation.media import MediaCache
from wakeful_kernel.extensions.registry import Entry, PluginError, Registry, Served, Tool
from wakeful_kernel.household.outbox import Outbox
from wakeful_kernel.household.people import Directory
from wakeful_kernel.plugins.bridge.refusals import as_refusal
from wakeful_kernel.plugins.runtime.process import FaultError
from wakeful_kernel.state.journal import Journal
from wakeful_kernel.state.records import Records
from wakeful_protocol import wire
from wakeful_protocol.framing import Loose
from wakeful_protocol.offers import InputChannelOffer, OutputChannelOffer
from wakeful_protocol.references import digests_in, without_references
from wakeful_protocol.rules import carried, tool_for
from wakeful_sdk import Media, Outgoing, ToolContext

_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.5, 60
_ATTACHED_LIMIT = 10

_Channel = Served[OutputChannelOffer]


def output_tool(channel: _Channel, store: MediaCache, new_id: Callable[[], str]) -> Tool:
    offer = channel.offer

    async def send(arguments: dict[str, Any], context: ToolContext) -> str:
        media = [await store.get(context.sender, reference) for reference in arguments.get("media", ())]
        with as_refusal():
            fields: dict[str, Any] = {"key": new_id(), "media": [carried(offer, each) for each in media]}
        message = Outgoing(**arguments | fields)
        if not (message.text or message.media or message.data):
            raise InvalidError("there is nothing to send")
        try:
            await _send(channel, message, context)
        except PluginError as error:
            raise PluginError(f"the channel did not confirm the send: {error}") from None
        return "Sent."

    return Tool(channel.plugin, tool_for(offer), send)


async def _send(channel: _Channel, message: Outgoing, on: ToolContext | None = None) -> None:
    await channel.callee.call(wire.SEND, wire.SendRequest(channel.name, message), Loose, on)
    channel.callee.report(None)


@dataclass(eq=False)
class ChannelManager:
    """Remembers which plugin owns each channel, and delivers the outbox to the output channels."""

    registry: Registry
    people: Directory
    outbox: Outbox
    journal: Journal
    media: MediaCache
    owners: Records[str]
    tasks: Background
    timeout_s: float

    def __post_init__(self) -> None:
        self._senders: dict[str, asyncio.Task[None]] = {}
        self._in_flight: set[str] = set()
        self._changed = asyncio.Event()
        self.registry.watch(self._changed.set)
        self.registry.objection_to = self._objection_to

    def _objection_to(self, entry: Entry[Any]) -> str | None:
        """Whoever has a channel can speak as its paired accounts, so those do not pass to another plugin."""
        kind, _, name = entry.claim.partition(" ")
        if kind == "channel" and self.owners.get(name) != entry.plugin and self.people.accounts_on(name):
            return "accounts were paired on it before it was this plugin's; unpair them, and restart this plugin"
        return None

    async def run(self) -> None:
        while True:
            self._changed.clear()
            outputs = self.registry.all(OutputChannelOffer)
            inputs = self.registry.all(InputChannelOffer)
            for name, plugin in ({e.name: e.plugin for e in inputs} | {e.name: e.plugin for e in outputs}).items():
                if self.owners.get(name) != plugin:
                    self.owners.put(name, plugin)
            names = {channel.name for channel in outputs}
            for name in self._senders.keys() - names:
                self._senders.pop(name).cancel()
            for name in names - self._senders.keys():
                self._senders[name] = self.tasks.spawn(self._collect(name))
            await self._changed.wait()

    async def _collect(self, name: str) -> None:
        """Each recipient's delivery goes its own way, so that one who cannot be reached holds up no other."""
        while True:
            for delivery in await self.outbox.await_due(name, but_for=self._in_flight):
                self._in_flight.add(delivery.key)
                self.tasks.spawn(self._deliver(delivery))

    async def _deliver(self, delivery: Delivery) -> None:
        pause_s = _FIRST_PAUSE_S
        while delivery.key in self.outbox:
            with suppress(UnavailableError):
                await self.journal.fence()
                with span(f"deliver {delivery.to.channel}", parent=kept_trace(delivery.message_id)):
                    await self._try(delivery)
            if delivery.key in self.outbox:
                await asyncio.sleep(pause_s)
                pause_s = min(2 * pause_s, _LONGEST_PAUSE_S)
        self._in_flight.discard(delivery.key)

    async def _try(self, delivery: Delivery) -> None:
        to = delivery.to
        channel = self.registry.find(OutputChannelOffer, to.channel)
        if channel is None or delivery.key not in self.outbox:
            return
        try:
            async with asyncio.timeout(self.timeout_s):
                await _send(channel, await self._outgoing(delivery, channel.offer))
        except (WakefulError, TimeoutError) as error:
            channel.callee.report(f"a send on {to.channel} failed: {str(error) or 'it took too long'}")
            if isinstance(error, FaultError) and error.fault_code == wire.UNDELIVERABLE:
                await self.outbox.settle(DeliveryReport(to.channel, delivery.key, "failed"))
        else:
            await self.outbox.settle(DeliveryReport(to.channel, delivery.key, "sent"))

    async def _outgoing(self, delivery: Delivery, offer: OutputChannelOffer) -> Outgoing:
        """The media that a reply refers to go with it, if they are that conversation's."""
        to, media = delivery.to, dict[str, Media]()
        for digest in digests_in(delivery.text)[:_ATTACHED_LIMIT] if delivery.kind == "reply" and to.account else ():
            with suppress(ForbiddenError, NotFoundError, InvalidError, ValueError):
                room_bytes = MEDIA_LIMIT_BYTES - sum(len(each.data) for each in media.values())
                found = await self.media.get(self.people.sender_at(to), digest, room_bytes)
                media[digest] = carried(offer, found)
        return Outgoing(
            key=delivery.key,
            text=without_references(delivery.text, media),
            account=to.account or None,
            group=to.group,
            thread=to.thread,
            choices=delivery.choices,
            is_reply=True,
            media=list(media.values()),
        )
