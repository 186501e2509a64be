"""What is still to be delivered to channels: at least once, and in order for each recipient and topic.

A channel takes what is due, and settles each delivery once it has sent it. Until then the delivery stays, through any
outage or crash, and holds back the later ones to the same recipient in the same topic.
"""

import asyncio
from collections.abc import Callable, Container, Sequence
from contextlib import suppress
from itertools import chain, zip_longest

import msgspec

from wakeful_common.messages import Delivery, DeliveryReport, DueQuery, Empty, Event, MessageState, Origin
from wakeful_kernel.extensions.events import Events
from wakeful_kernel.state.frame import Frame, Input, Told
from wakeful_kernel.state.journal import FinalState, Journal
from wakeful_kernel.state.records import Records

DUE_LIMIT = 100


class Outbox:
    """Holds each delivery until its channel has settled it."""

    def __init__(
        self, pending: Records[Delivery], journal: Journal, events: Events, steady: Callable[[], float]
    ) -> None:
        self._pending, self._journal, self._events = pending, journal, events
        self._steady, self._changed = steady, asyncio.Event()

    def backlog(self) -> dict[str, int]:
        """How many deliveries wait, by channel."""
        counts: dict[str, int] = {}
        for delivery in self._pending.values():
            counts[delivery.to.channel] = counts.get(delivery.to.channel, 0) + 1
        return counts

    def backlog_to(self, origin: Origin) -> int:
        return sum(
            (each.to.channel, each.to.account) == (origin.channel, origin.account) for each in self._pending.values()
        )

    def __len__(self) -> int:
        return len(self._pending)

    async def conclude(self, item: Input, state: MessageState, now: float, footer: str = "") -> MessageState:
        """Write the final status and its delivery, together with whatever the caller has just queued."""
        if item.origin:
            text = state.reply if state.reply is not None else state.error or "Stopped."
            text = f"{text}\n\n{footer}".lstrip() if footer else text
            self._post(Delivery(self._journal.new_key(), item.origin, item.id, "reply", text, topic=item.topic))
        else:  # an API client reads the status itself
            state = msgspec.structs.replace(state, delivery="sent")
        source = {"channel": item.context.channel, "plugin": item.injected and item.injected.plugin}
        self._journal.audit.note(
            "turn", item, now, status=state.status, level=item.level, accepted_at=item.accepted_at, **source
        )
        await self._journal.put_outcome(FinalState(state, item.sender, item.fingerprint), self._steady())
        return state

    async def notify(self, event: Event, origins: list[Origin], choices: Sequence[str] = ()) -> None:
        """Say something ahead of the reply. This too is written with whatever the caller has just queued."""
        await self.post_notice(event.id, event.text, origins, choices, event.topic)
        await self._events.publish(event)

    async def post_notice(
        self, message_id: str, text: str, origins: list[Origin], choices: Sequence[str] = (), topic: str | None = None
    ) -> None:
        """To those accounts alone, and not to the pages."""
        notices = [
            Delivery(self._journal.new_key(), to, message_id, "notice", text, list(choices), topic) for to in origins
        ]
        await asyncio.gather(*map(self._post, notices))

    async def tell(self, frame: Frame, text: str) -> None:
        """A notice to the sender of that input, where it came from."""
        item = frame.input
        self._journal.sync(frame, Told(text))
        await self.notify(
            Event("notice", item.id, item.sender, text, topic=item.topic), [item.origin] if item.origin else []
        )

    async def due(self, query: DueQuery) -> list[Delivery]:
        """The first delivery to each recipient in each topic."""
        with suppress(TimeoutError):
            async with asyncio.timeout(query.wait_s):
                await self.await_due(query.channel)
        if due := self._firsts(query.channel):
            await self._journal.fence()
        return due

    async def await_due(self, channel: str, but_for: Container[str] = ()) -> list[Delivery]:
        """`but_for` holds the keys of those that the caller has in hand."""
        while not (due := self._firsts(channel, but_for)):
            await self._changed.wait()
        return due

    def __contains__(self, key: str) -> bool:
        return key in self._pending

    async def settle(self, settlement: DeliveryReport) -> Empty:
        """Settling twice is harmless."""
        delivery = self._pending.get(settlement.key)
        if delivery and delivery.to.channel == settlement.channel:
            outcome = await self._journal.outcome(delivery.message_id) if delivery.kind == "reply" else None
            if outcome and delivery.key in self._pending:
                outcome.state = msgspec.structs.replace(outcome.state, delivery=settlement.result)
                self._journal.put_outcome(outcome, None)
            self._announce_change()
            await self._pending.delete(delivery.key)
        return Empty()

    async def fail_all_to(self, account: Origin) -> None:
        for delivery in [
            each for each in self._pending.values() if msgspec.structs.replace(each.to, thread=None) == account
        ]:
            await self.settle(DeliveryReport(account.channel, delivery.key, "failed"))

    def drop_those(self, is_to_go: Callable[[Delivery], bool]) -> None:
        for delivery in list(filter(is_to_go, self._pending.values())):
            self._pending.delete(delivery.key)
        self._announce_change()

    def reword(self, message_id: str, text: str) -> None:
        """The reply to that message, if it is still to be delivered."""
        for delivery in [each for each in self._pending.values() if each.message_id == message_id]:
            if delivery.kind == "reply":
                self._pending.put(delivery.key, msgspec.structs.replace(delivery, text=text))

    def _post(self, delivery: Delivery) -> asyncio.Future[None]:
        self._announce_change()
        return self._pending.put(delivery.key, delivery)

    def _announce_change(self) -> None:
        self._changed.set()
        self._changed.clear()

    def _firsts(self, channel: str, but_for: Container[str] = ()) -> list[Delivery]:
        """The recipients take turns, so that one with many stuck topics crowds out no other."""
        firsts: dict[tuple[bool, str], dict[str | None, Delivery]] = {}
        for delivery in self._pending.values():
            if (to := delivery.to).channel == channel:
                firsts.setdefault((to.group is None, to.group or to.account), {}).setdefault(delivery.topic, delivery)
        in_turn = chain.from_iterable(zip_longest(*(each.values() for each in firsts.values())))
        return [each for each in in_turn if each and each.key not in but_for][:DUE_LIMIT]
