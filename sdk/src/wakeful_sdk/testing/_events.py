"""Tells the plugin of events through its ring, in order, and without holding up whoever has the news."""

from concurrent.futures import Future, ThreadPoolExecutor

from wakeful_protocol import wire
from wakeful_protocol.framing import Loose
from wakeful_protocol.offers import SubscriptionOffer
from wakeful_protocol.rules import fitted
from wakeful_protocol.types import Event
from wakeful_sdk.testing._process import ServedCall, ThreadedProcess
from wakeful_sdk.testing._registry import OfferTable


class EventSender:
    """Sends the plugin its events from one thread, and lets a test wait until they are handled."""

    def __init__(self, process: ThreadedProcess, registry: OfferTable) -> None:
        self._process, self._registry = process, registry
        self._thread = ThreadPoolExecutor(1)  # the protocol has one `events.read` open at a time
        self._unsettled: list[Future[None]] = []

    def tell(self, event: Event) -> None:
        is_wanted = any(event.type in each.types for each in self._registry.all(SubscriptionOffer))
        if is_wanted and self._process.shares_memory:
            self._unsettled.append(self._thread.submit(self._deliver, event))

    def settle(self) -> None:
        """Wait until the plugin has handled what it was told so far. What it emits meanwhile might never end."""
        for _ in range(len(self._unsettled)):
            self._unsettled.pop(0).result()

    def close(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)

    def _deliver(self, event: Event) -> None:
        ring = self._process.region.ring
        ring.write(fitted(event, ring.record_limit_bytes))
        due = wire.EventRange(ring.last, ring.last)
        self._process.call(f"handling the event {event.type}", ServedCall(wire.READ_EVENTS), due, Loose)
